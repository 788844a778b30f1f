"""The CUDA backend, on a GPU or under the emulator."""

import numpy
import pytest
from arrays import run_python

import tenon


class Producer:
    def __init__(self, x: tenon.Tensor) -> None:
        self.__dlpack__ = x.__dlpack__


def test_the_variable_moves_an_unchanged_program() -> None:
    program = """
        import numpy, tenon
        x = tenon.asarray(numpy.ones((2, 3), "float32")).requires_grad_()
        (x * 2).backward(tenon.ones_like(x))
        print(x.grad.device, numpy.asarray(x.grad).sum())"""
    assert run_python(program, TENON_BACKEND="cuda") == "cuda:0 12.0"


def test_device_memory_is_shared_by_dlpack_and_refused_as_a_buffer() -> None:
    x = tenon.asarray([1.0, 2.0]).to("cuda")
    assert x.__dlpack_device__() == (2, 0)
    shared = tenon.from_dlpack(Producer(x))
    shared *= 2
    assert shared.device is x.device and numpy.asarray(x).tolist() == [2, 4]
    assert tenon.from_dlpack(x.__dlpack__(stream=1)).tolist() == [2, 4]
    with pytest.raises(BufferError, match="host's memory"):
        memoryview(x)
