"""Reading and writing by index, and the operators that write, against NumPy."""

import contextlib
import operator
from typing import Any

import numpy
import pytest
from arrays import FLOATS, INTEGERS, SIGNED, arrays, assert_same, filled, shapes
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as st_numpy

import tenon

many = settings(max_examples=10 * settings().max_examples)


@st.composite
def mixed_keys(draw: st.DrawFn, shape: tuple[int, ...]) -> tuple[Any, ...]:
    """Any parts, some of which are out of range or do not go together."""
    parts: list[Any] = []
    axis = 0
    for kind in draw(st.lists(st.sampled_from("iiaaaassmmnb."), min_size=1, max_size=4)):
        size = shape[axis] if axis < len(shape) else 2
        if kind == "i":
            parts.append(draw(st.integers(-size, size)))
        elif kind == "a":
            picks = draw(arrays(SIGNED, st.sampled_from([(), (1,), (2,), (2,), (3, 1), (1, 2)])))
            parts.append(numpy.asarray(picks % (2 * size or 1) - size + draw(st.booleans())))
        elif kind == "s":
            parts.append(draw(st.slices(size)))
        elif kind == "m":
            parts.append(draw(arrays(["bool"], shape[axis : axis + draw(st.integers(1, 2))])))
        else:
            parts.append({"n": None, ".": ..., "b": draw(st.booleans())}[kind])
        axis += parts[-1].ndim if kind == "m" else kind in "ias"
    return tuple(parts)


def keys(shape: tuple[int, ...]) -> Any:
    return st_numpy.basic_indices(shape, allow_newaxis=True) | mixed_keys(shape) | mixed_keys(shape)


def own(key: Any, as_tensors: bool) -> Any:
    if isinstance(key, tuple):
        return tuple(own(part, as_tensors) for part in key)
    return tenon.asarray(key) if as_tensors and isinstance(key, numpy.ndarray) else key


def is_refused(x: Any, key: Any, as_tensors: bool) -> bool:
    """Whether Tenon refuses the key. It must agree with NumPy, unless nothing would be read."""
    try:
        reads = x[key].size > 0
    except IndexError:
        with contextlib.suppress(tenon.BoundsError):
            assert tenon.asarray(x)[own(key, as_tensors)].size == 0
        return True
    try:
        tenon.asarray(x)[own(key, as_tensors)]
    except tenon.BoundsError:
        assert not reads
        return True
    return False


@many
@given(data=st.data(), x=arrays(shape=shapes() | shapes(2, 2)), as_tensors=st.booleans())
def test_reading_agrees_with_numpy(data: st.DataObject, x: Any, as_tensors: bool) -> None:
    key = data.draw(keys(x.shape))
    if not is_refused(x, key, as_tensors):
        assert_same(tenon.asarray(x)[own(key, as_tensors)], x[key])


@many
@given(data=st.data(), x=arrays(shape=shapes() | shapes(2, 2)), as_tensors=st.booleans())
def test_writing_agrees_with_numpy(data: st.DataObject, x: Any, as_tensors: bool) -> None:
    key = data.draw(keys(x.shape))
    if is_refused(x, key, as_tensors):
        return
    shape = x[key].shape
    value = data.draw(arrays([x.dtype.name], shape[data.draw(st.integers(0, len(shape))) :]))
    expected = x.copy()
    expected[key] = value
    given_value = value.item() if value.ndim == 0 else tenon.asarray(value)
    assert_same(tenon.slice_update(x, given_value, own(key, as_tensors)), expected)
    tenon.asarray(x)[own(key, as_tensors)] = given_value
    numpy.testing.assert_array_equal(x, expected)


@given(data=st.data(), x=arrays(shape=shapes(1, 1)))
def test_a_basic_index_gives_a_view(data: st.DataObject, x: Any) -> None:
    view = tenon.asarray(x)[data.draw(st_numpy.basic_indices(x.shape, allow_newaxis=True))]
    assert numpy.shares_memory(view, x) or view.size == 0


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "floordiv", "mod", "truediv", "and", "or", "xor", "rshift"]
)
@given(data=st.data())
def test_operators_write_in_place_as_in_numpy(name: str, data: st.DataObject) -> None:
    dtypes = {"truediv": FLOATS}.get(name, INTEGERS if "r" in name or name == "and" else SIGNED)
    x = data.draw(arrays(dtypes))
    y = numpy.asarray(abs(data.draw(arrays([x.dtype.name], x.shape[1:], False))))
    expected, tensor = getattr(operator, f"i{name}")(x.copy(), y), tenon.asarray(x)
    assert getattr(operator, f"i{name}")(tensor, tenon.asarray(y)) is tensor
    numpy.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize(
    "key",
    [
        ([0, 2], slice(None), [1, -1]),
        (0, slice(None), [1, 3]),
        (slice(None), [0, 1], 2),
        (slice(None), [0], None, [1]),
        (slice(None), [[0], [1]], ..., [1, 2]),
        ([True, False, True], ..., -1),
        (numpy.int64(1), range(2)),
        (numpy.True_, [0]),
        [],
        slice(-(10**30), 10**30, 10**30),
        slice(numpy.int8(1), None),
    ],
)
def test_arrays_axes_go_where_numpy_puts_them(key: Any) -> None:
    x = filled((3, 4, 5), "float32", 1)
    assert_same(tenon.asarray(x)[key], x[key])


@pytest.mark.parametrize(
    "key",
    [3, -4, 10**30, (0, 0, 0), (..., ...), 1.0, "a", [0.5], [3], ([0], [4]), ([0, 1], [0, 1, 2])]
    + [[True, False], (None,) * 15],
)
def test_a_bad_index_is_an_index_error(key: Any) -> None:
    with pytest.raises(IndexError) as caught:
        tenon.ones((3, 4))[key]
    assert isinstance(caught.value, tenon.Error)


def test_a_write_that_overlaps_its_source_reads_first() -> None:
    x = tenon.arange(5)
    x[1:] += x[:-1]
    assert x.tolist() == [0, 1, 3, 5, 7]
    x[[4, 3, 2, 1, 0]] = x
    assert x.tolist() == [7, 5, 3, 1, 0]
