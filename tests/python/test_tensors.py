"""Tensors as Python objects, ops as functions, and errors."""

import copy
import inspect
import operator
import pickle
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import pytest
from arrays import assert_same

import tenon


@pytest.mark.parametrize(
    ("source", "dtype"),
    [
        (True, "bool"),
        (-(2**63), "int64"),
        ([[1, 2.5], (True, 0)], "float32"),
        ([[], []], "float32"),
        (range(3), "int64"),
        (numpy.float64(0.1), "float64"),
        (numpy.uint8(7), "uint8"),
        ([numpy.int16(1), numpy.int16(2)], "int16"),
        ([numpy.ones(2, "float64"), [3.0, 4.0]], "float64"),
        ([tenon.asarray([1, 2]), tenon.asarray([3, 4])], "int64"),
    ],
)
def test_asarray_finds_the_dtype(source: Any, dtype: str) -> None:
    assert_same(tenon.asarray(source), numpy.array(source, dtype))


def test_numbers_keep_all_their_digits() -> None:
    largest = tenon.asarray([2**64 - 1], dtype=tenon.uint64)
    assert (largest - (2**64 - 2)).item() == 1 and int(largest) == 2**64 - 1
    assert (tenon.zeros(1, dtype=tenon.int64) + (2**62 + 1)).tolist() == [2**62 + 1]
    doubles = tenon.zeros(1, dtype="float64")
    assert (doubles + 0.1).item() == (doubles + [0.1]).item() == 0.1
    assert (doubles + 10**30).item() == 1e30
    assert tenon.asarray(1.0078125, dtype=tenon.bfloat16).item() == 1.0078125


def test_a_tensor_converts_prints_and_iterates() -> None:
    x = tenon.asarray([[1.5, 2], [3, 4]]).requires_grad_()
    assert (len(x), x.size, x.ndim, [row.tolist() for row in x]) == (2, 4, 2, [[1.5, 2], [3, 4]])
    assert 3 in x and 5 not in x and [7, 8][tenon.asarray(1)] == 8 and not tenon.asarray(0)
    assert f"{x[0, 0]:.2f}" == "1.50" and complex(x[1, 1]) == 4
    assert str(x) == str(numpy.asarray(x))
    assert repr(x) == (
        "Tensor([[1.5 2. ]\n        [3.  4. ]], dtype=float32, device=cpu:0, requires_grad=True)"
    )
    assert {x: 1}[x] == 1 and weakref.ref(x)() is x and not operator.eq(x, None)
    assert x.T.reshape(1, 4).tolist() == x.T.reshape((1, 4)).tolist() == [[1.5, 3, 2, 4]]
    assert (-x).relu().sum(0).tolist() == [0, 0] and x.to(tenon.float32) is x


def test_an_array_on_the_left_gives_a_tensor_with_its_gradient() -> None:
    x = tenon.ones(2).requires_grad_()
    lefts: list[Any] = [numpy.float32(2), numpy.full(2, 2, "float32"), numpy.float64(2)]
    for left in lefts:
        assert_same(tenon.grad((left * x).sum(), x)[0], numpy.full(2, 2, "float32"))


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies_and_pickles_have_their_own_memory(duplicate: Callable[[Any], Any]) -> None:
    x = tenon.asarray([[1, 2, 3]], dtype=tenon.bfloat16).T.requires_grad_()
    twin = duplicate(x)
    x.detach()[...] = 0
    assert (twin.tolist(), twin.dtype, twin.requires_grad) == ([[1], [2], [3]], x.dtype, True)
    assert all(duplicate(each) is each for each in (tenon.float16, x.device, tenon.exp))
    assert duplicate(tenon.to_sparse([0, 2])).to_dense().tolist() == [0, 2]


def test_every_op_is_a_function_with_its_records_summary() -> None:
    for name in tenon.op_names():
        assert callable(operator.attrgetter(name)(tenon)) and name.partition(".")[0] in dir(tenon)
        assert "out" in inspect.signature(tenon.op(name)).parameters
    assert tenon.leaky_relu.__doc__ == "x above 0, else negative_slope * x"
    assert str(inspect.signature(tenon.layer_norm)) == (
        "(input, normalized_shape, weight=None, bias=None, eps=1e-05, *, out=None)"
    )
    assert tenon.hard_sigmoid(tenon.ones(1), beta=0, alpha=0.25).item() == 0.25
    assert not hasattr(tenon, "no_such_op")


def test_a_plugins_op_appears_when_it_is_loaded(build: Path) -> None:
    package: Any = tenon
    assert not hasattr(package, "acme")
    tenon.load_plugin(build / "tests/plugins/guide/normalize.so")
    normalize = package.acme.normalize
    assert normalize is tenon.op("acme.normalize") and "normalize" in dir(package.acme)
    assert str(normalize.__doc__).startswith("each row, scaled to unit length")
    assert str(inspect.signature(normalize)) == "(input, eps=1e-06, *, out=None)"
    assert normalize([3.0, 4.0], eps=0).tolist() == pytest.approx([0.6, 0.8])


def test_out_is_written_and_given_back() -> None:
    out = tenon.zeros((2, 2))
    assert tenon.add(tenon.ones(2), 2, out=(row := out[1])) is row
    assert out.tolist() == [[0, 0], [3, 3]]


def test_split_and_one_hot_take_pytorchs_arguments() -> None:
    assert [part.tolist() for part in tenon.split(tenon.arange(5), 2)] == [[0, 1], [2, 3], [4]]
    assert [part.item() for part in tenon.split(tenon.arange(20), 1)] == list(range(20))
    assert tenon.one_hot([1, 0]).tolist() == [[0, 1], [1, 0]]
    assert tenon.top_k([1, 9, 5], 2).indices.tolist() == [1, 2]


def test_a_seed_repeats_the_draws() -> None:
    def draws() -> list[Any]:
        made = tenon.uniform(3), tenon.normal(0, 1, 3), tenon.dropout(tenon.ones(40))
        return [each.tolist() for each in (*made, tenon.randint(1000, (3,)))]

    tenon.manual_seed(7)
    first, second = draws(), draws()
    tenon.manual_seed(7)
    assert draws() == first and all(map(operator.ne, first, second))
    assert tenon.uniform(3, generator=tenon.generator(7)).tolist() == first[0]
    assert set(tenon.randint(3, 5, (50,)).tolist()) == {3, 4}


def nested_in_itself() -> list[Any]:
    loop: list[Any] = []
    loop += [loop, loop]
    return loop


@pytest.mark.parametrize(
    ("code", "kind", "message"),
    [
        ("x + tenon.ones(4)", ValueError, r"add: .*\(2, 3\).*\(4"),
        ("x @ x", ValueError, "matmul"),
        ("x & x", TypeError, "not defined for float32"),
        ("tenon.sum(x, axis=2)", IndexError, "axis 2"),
        ("tenon.sum(x, axis=2)", ValueError, "axis 2"),
        ("tenon.zeros(2**46)", MemoryError, "memory"),
        ("tenon.zeros(-1)", ValueError, "negative"),
        ("tenon.zeros((1,) * 17)", ValueError, "limit is 16"),
        ("tenon.zeros(2.5)", TypeError, "shape must be an integer"),
        ("tenon.zeros(2, dtype=complex)", TypeError, "no dtype 'complex'"),
        ("tenon.zeros(2, device='abacus')", ValueError, "abacus"),
        ("tenon.softmax(x, dim=0)", TypeError, "softmax: it has no argument 'dim'"),
        ("tenon.softmax(x, 0, axis=0)", TypeError, "two values for 'axis'"),
        ("tenon.add(x)", TypeError, "'other' is missing"),
        ("tenon.exp(x, x)", TypeError, "at most 1"),
        ("tenon.exp('x')", TypeError, "not str"),
        ("tenon.gelu(x, 'fast')", ValueError, "'none', 'tanh'"),
        ("tenon.elu(x, tenon.ones(()).requires_grad_())", RuntimeError, "no gradient"),
        ("tenon.asarray([[1], [1, 2]])", ValueError, "differ in length"),
        ("tenon.asarray([1, [1]])", ValueError, "both numbers and lists"),
        ("tenon.asarray(nested_in_itself())", ValueError, "nested"),
        ("tenon.asarray([None])", TypeError, "NoneType"),
        ("tenon.asarray(300, dtype='uint8')", OverflowError, "uint8"),
        ("tenon.asarray(numpy.ones(1, complex))", TypeError, "complex"),
        ("tenon.asarray(numpy.ones(1, 'datetime64[s]'))", TypeError, "datetime"),
        ("tenon.zeros(1, 'uint8').__setitem__(0, 300)", OverflowError, "uint8"),
        ("tenon.arange(3) + 2**70", OverflowError, "int64"),
        ("tenon.arange(3).__iadd__(0.5)", TypeError, "cannot hold"),
        ("bool(x)", ValueError, "not one number"),
        ("int(tenon.asarray(tenon.nan))", ValueError, "NaN"),
        ("list(x[0, 0])", TypeError, "rank 0"),
        ("x[0].T", ValueError, "mT"),
        ("tenon.load('absent.npy')", OSError, "absent.npy"),
        ("tenon.load_plugin('absent.so')", RuntimeError, "absent.so"),
        ("tenon.arange(3, dtype='uint64') + tenon.arange(3)", TypeError, "with tenon.astype"),
    ],
)
def test_a_failure_is_tenons_and_numpys(code: str, kind: type[Exception], message: str) -> None:
    with pytest.raises(kind, match=message) as caught:
        eval(code, globals() | {"x": tenon.ones((2, 3))})
    assert isinstance(caught.value, tenon.Error)
