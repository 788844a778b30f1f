"""A device whose memory the host cannot reach."""

import numpy
import pytest
from arrays import assert_same

import tenon


def test_new_tensors_go_to_the_selected_device_and_numpy_gets_a_copy(faulty: tenon.Device) -> None:
    source = numpy.arange(4.0)
    x = tenon.asarray(source)
    made = x, tenon.asarray([1]), tenon.zeros(1), tenon.arange(2), tenon.uniform(1)
    assert all(each.device is faulty for each in made)
    assert tenon.from_dlpack(source).device.name == "cpu:0"
    assert_same(x + source, 2 * source)
    assert numpy.from_dlpack(x, device="cpu").tolist() == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="copy=False"):
        numpy.asarray(x, copy=False)
    with pytest.raises(ValueError, match="copy=False"):
        tenon.asarray(source, copy=False)
    with pytest.raises(BufferError):
        numpy.from_dlpack(x)


def test_results_stay_on_their_inputs_device(faulty: tenon.Device) -> None:
    x = tenon.asarray([[1.0, -2.0], [3.0, 4.0]], device="faulty:1")
    x[[0], [0]] = 5
    x[x < 0] = 0
    made = x[[1, 0], [0, 0]], (x > 0) & True, tenon.dropout(x), tenon.full_like(x, 2), x + [1, 2]
    assert all(each.device is x.device is not faulty for each in made)
    assert made[0].tolist() == [3, 5] and x.tolist() == [[5, 0], [3, 4]]
    with pytest.raises(tenon.DeviceError, match="move one with tenon.to"):
        x + tenon.ones(2)


def test_a_move_passes_gradients_back(faulty: tenon.Device) -> None:
    x = tenon.ones(2, device="cpu").requires_grad_()
    (x.to(faulty) * 3).sum().backward()
    assert x.grad is not None and (x.grad.tolist(), x.grad.device.name) == ([3, 3], "cpu:0")
