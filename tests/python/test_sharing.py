"""Memory shared by DLPack and the buffer protocol, and how long it lives."""

import array
import gc
import hashlib
import io
import weakref
from collections.abc import Callable
from typing import Any

import numpy
import pytest
from arrays import ALL, assert_same, filled

import tenon

IMPORTS = pytest.mark.parametrize("bring", [tenon.asarray, tenon.from_dlpack])
EXPORTS = pytest.mark.parametrize("send", [numpy.asarray, numpy.from_dlpack, tenon.Tensor.numpy])


class Legacy:
    """A producer from before DLPack 1."""

    def __init__(self, source: Any) -> None:
        self.source = source

    def __dlpack__(self, stream: None = None) -> Any:
        return self.source.__dlpack__()

    def __dlpack_device__(self) -> Any:
        return self.source.__dlpack_device__()


def bytes_in_use() -> int:
    return tenon.selected_device().memory_stats()["bytes_in_use"]


@IMPORTS
@EXPORTS
def test_every_dtype_and_layout_goes_round_with_no_copy(bring: Any, send: Any) -> None:
    for seed, dtype in enumerate([*ALL, "float16"]):
        source = filled((2, 3, 2), dtype, seed).T
        back = send(bring(source))
        assert back.__array_interface__ == source.__array_interface__


@pytest.mark.parametrize(
    "bring", [tenon.asarray, tenon.from_dlpack, lambda x: tenon.from_dlpack(Legacy(x))]
)
def test_a_tensor_keeps_its_source_just_as_long_as_it_needs_it(bring: Callable[..., Any]) -> None:
    source = numpy.arange(4.0)
    alive, view = weakref.ref(source), bring(source)[1:]
    view += 10
    assert source.tolist() == [0, 11, 12, 13]
    del source
    gc.collect()
    assert alive() is not None and view.tolist() == [11, 12, 13]
    del view
    assert alive() is None


@pytest.mark.parametrize(
    "send", [numpy.asarray, numpy.from_dlpack, lambda x: numpy.from_dlpack(Legacy(x))]
)
def test_an_array_outlives_its_tensor(send: Callable[..., Any]) -> None:
    before = bytes_in_use()
    shared = send(tenon.arange(1000))
    tenon.zeros(1000, dtype=tenon.int64)
    assert shared.tolist() == list(range(1000)) and bytes_in_use() > before
    del shared
    assert bytes_in_use() == before


def test_a_loan_ends_though_the_last_holder_is_no_tensor() -> None:
    source = numpy.ones(3)
    alive, shared = weakref.ref(source), numpy.from_dlpack(tenon.asarray(source))
    del source, shared
    for _ in range(100):  # Python makes pending calls between instructions
        pass
    assert alive() is None


def test_a_capsule_frees_its_tensor_unless_it_is_used_and_is_used_once() -> None:
    before = bytes_in_use()
    for version in (None, (1, 0)):
        tenon.ones(1000).__dlpack__(max_version=version)
        capsule = tenon.ones(2).__dlpack__(max_version=version)
        assert tenon.from_dlpack(capsule).tolist() == [1, 1]
        with pytest.raises(TypeError, match="has not been used"):
            tenon.from_dlpack(capsule)
    assert bytes_in_use() == before


def test_a_long_chain_of_loans_is_freed_without_recursion() -> None:
    first = numpy.ones(1)
    alive, x = weakref.ref(first), tenon.asarray(first)
    for _ in range(30_000):
        x = tenon.asarray(memoryview(x))
    del first, x
    assert alive() is None


@IMPORTS
def test_read_only_memory_stays_so(bring: Any) -> None:
    source = numpy.ones(3)
    source.flags.writeable = False
    x = bring(source)
    with pytest.raises(ValueError, match="read-only"):
        x[0] = 2
    assert not numpy.asarray(x).flags.writeable and not numpy.from_dlpack(x).flags.writeable
    assert numpy.from_dlpack(x, copy=True).flags.writeable


@EXPORTS
def test_a_parameter_is_shared_for_reading_only(send: Any) -> None:
    assert not send(tenon.ones(2).requires_grad_()).flags.writeable
    assert send(tenon.ones(2).requires_grad_().detach().copy()).flags.writeable


@pytest.mark.parametrize(
    "source",
    [
        numpy.arange(6, dtype=">i4").reshape(2, 3).T,
        numpy.frombuffer(bytes(range(17)), "float32", offset=1),
        numpy.array([(1, 2.5), (3, 4.5)], "i1,f8")["f1"],
        numpy.array([0, 2], "uint8").view(bool),
    ],
)
def test_memory_that_cannot_be_shared_is_copied_unless_that_is_forbidden(source: Any) -> None:
    assert tenon.asarray(source).tolist() == source.tolist()
    with pytest.raises(ValueError, match="copy"):
        tenon.asarray(source, copy=False)


def test_pythons_own_buffers_work_both_ways() -> None:
    numbers = array.array("h", [1, 2, 3])
    x = tenon.asarray(numbers)
    x *= 2
    assert numbers.tolist() == [2, 4, 6] and memoryview(x[::-1]).tolist() == [6, 4, 2]
    with pytest.raises(BufferError):
        numbers.append(8)
    assert hashlib.sha256(x).digest() == hashlib.sha256(numbers).digest()
    with pytest.raises(BufferError, match="not contiguous"):
        hashlib.sha256(x[::2])
    assert io.BytesIO(b"\7\0").readinto(x) == 2 and numbers[0] == 7


def test_bfloat16_reaches_numpy_through_astype() -> None:
    x = tenon.asarray([1.5, -2], dtype=tenon.bfloat16)
    with pytest.raises(TypeError, match="astype"):
        numpy.asarray(x)
    assert_same(x.astype(tenon.float32), numpy.array([1.5, -2], "float32"))
