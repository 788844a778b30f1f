"""Gradients, grad mode, and writes."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
from arrays import assert_same

import tenon


def parameter(*values: float) -> tenon.Tensor:
    return tenon.asarray(values).requires_grad_()


def gradient_of(x: tenon.Tensor) -> list[float]:
    assert x.grad is not None
    return list(x.grad.tolist())


def test_gradients_collect_until_they_are_cleared() -> None:
    x = parameter(1.0, 2.0)
    assert x.grad is None
    (x * x).sum().backward()
    (3 * x).backward([1, 10])
    assert gradient_of(x) == [5, 34]
    x.grad = tenon.ones(2)
    assert gradient_of(x) == [1, 1]
    x.grad = None
    assert x.grad is None
    with pytest.raises(tenon.Error, match="needs a cotangent"):
        (3 * x).backward()


def test_a_second_pass_needs_retain_graph() -> None:
    x = parameter(1.0, 2.0)
    loss = (x * x).sum()
    loss.backward(retain_graph=True)
    tenon.optim.SGD([x], lr=1).backward(loss, retain_graph=True)
    loss.backward()
    with pytest.raises(tenon.Error, match=r"multiply.*retain_graph=True"):
        loss.backward()
    assert gradient_of(x) == [6, 12]


@pytest.mark.parametrize("by_optimizer", [False, True])
def test_a_loss_that_is_kept_lets_its_batch_go(by_optimizer: bool) -> None:
    x = parameter(1.0, 2.0)
    batch = numpy.ones(2, "float32")
    watched = weakref.ref(batch)
    loss = (x * tenon.from_dlpack(batch)).sum()
    del batch
    assert watched() is not None
    (tenon.optim.SGD([x], lr=1).backward if by_optimizer else tenon.Tensor.backward)(loss)
    assert watched() is None and loss.item() == 3


def test_grad_gives_a_tuple_of_any_order_and_stores_nothing() -> None:
    x, unused = parameter(2.0), parameter(5.0)
    first, nothing = tenon.grad((x**3).sum(), [x, unused], create_graph=True)
    (second,) = tenon.grad(first, x)
    assert (first.item(), nothing.item(), second.item(), x.grad) == (12, 0, 12, None)


def test_grad_mode_nests_and_belongs_to_its_thread() -> None:
    x = parameter(1.0)

    @tenon.no_grad()
    def fails() -> None:
        assert not (x * 2).requires_grad
        raise KeyError

    with pytest.raises(KeyError):
        fails()
    assert tenon.is_grad_enabled()
    with tenon.no_grad(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(tenon.is_grad_enabled).result()
        with tenon.enable_grad():
            assert (x * 2).requires_grad
        assert not tenon.is_grad_enabled()


def test_an_operator_rebinds_where_a_write_would_lose_a_gradient() -> None:
    x, total = parameter(1.0, 2.0), tenon.zeros(2)
    first = total
    total += x
    total *= tenon.asarray([3, 4], dtype=tenon.float64)
    total.sum().backward()
    assert first.tolist() == [0, 0] and total.dtype is tenon.float32 and gradient_of(x) == [3, 4]
    with pytest.raises(ValueError):
        total += tenon.ones((2, 2))
    with tenon.no_grad():
        same = x
        x -= 1
    assert x is same and x.tolist() == [0, 1] and x.requires_grad


def test_a_refused_write_names_the_twin_that_has_gradients() -> None:
    x, update = parameter(1.0, 2.0, 3.0), parameter(7.0)
    for key in (slice(1, 2), [1], x == 2):
        with pytest.raises(RuntimeError, match="tenon.slice_update"):
            tenon.zeros(3)[key] = update
        result = tenon.slice_update(x, update, key)
        gradients = tenon.grad(result, [x, update], grad_outputs=[1, 2, 3])
        assert [each.tolist() for each in (result, *gradients)] == [[1, 7, 3], [1, 0, 3], [2]]


def test_changing_a_saved_tensor_fails_the_backward_pass() -> None:
    x, factor = parameter(1.0), tenon.ones(1)
    loss = x * factor
    factor += 1
    with pytest.raises(tenon.AutogradError, match="multiply"):
        loss.backward()


def test_repeated_indices_add_their_gradients() -> None:
    x = tenon.ones((2, 3)).requires_grad_()
    x[[0, 0, 1], [2, -1, 0]].sum().backward()
    assert_same(x.grad, numpy.array([[0, 0, 2], [1, 0, 0]], "float32"))


def test_only_floats_become_parameters() -> None:
    with pytest.raises(TypeError, match="only floats"):
        tenon.arange(3).requires_grad_()
    assert not parameter(1.0).requires_grad_(False).requires_grad
