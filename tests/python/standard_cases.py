"""For each function of the standard, a case that draws its arguments and holds it to NumPy."""

import operator
from collections.abc import Callable
from typing import Any

import numpy
import pytest
from arrays import ALL, FLOATS, INTEGERS, NUMBERS, SIGNED, UNSIGNED, arrays, assert_same, shapes
from hypothesis import strategies as st
from hypothesis.extra import numpy as st_numpy

import tenon

Draw = Callable[[Any], Any]
Case = Callable[[str, Draw], None]
CASES: dict[str, Case] = {}

OPCODE_ULPS = 8  # 4 for each side


def case(names: str) -> Callable[[Case], Case]:
    def register(function: Case) -> Case:
        CASES.update(dict.fromkeys(names.split(), function))
        return function

    return register


def for_tenon(value: Any) -> Any:
    if isinstance(value, numpy.dtype):
        return getattr(tenon, value.name)
    if isinstance(value, list):
        return list(map(for_tenon, value))
    return tenon.asarray(value) if isinstance(value, numpy.ndarray) else value


def call(name: str, *arguments: Any, **keywords: Any) -> Any:
    own = {key: for_tenon(value) for key, value in keywords.items()}
    return getattr(tenon, name)(*map(for_tenon, arguments), **own)


def agree(name: str, *arguments: Any, ulps: float = 0, scale: float = 0, **keywords: Any) -> None:
    expected = getattr(numpy, name)(*arguments, **keywords)
    assert_same(call(name, *arguments, **keywords), expected, ulps, scale)


def some_dtype(draw: Draw, names: list[str] = ALL) -> Any:
    return numpy.dtype(draw(st.sampled_from(names)))


def one_axis(draw: Draw, rank: int) -> Any:
    return draw(st.integers(-rank, rank - 1))


def some_axes(draw: Draw, rank: int) -> Any:
    single = st.integers(-rank, rank - 1) if rank else st.nothing()
    return draw(st.none() | single | st_numpy.valid_tuple_axes(rank))


def promotable(draw: Draw, dtypes: list[str], count: int = 2) -> list[list[str]]:
    """Dtypes that the standard promotes with each other."""
    families = [FLOATS, UNSIGNED, SIGNED + UNSIGNED[:3], ["bool"]]
    return [draw(st.sampled_from([each for each in families if set(each) <= set(dtypes)]))] * count


def operands(draw: Draw, dtypes: list[str], count: int = 2, extreme: bool = True) -> list[Any]:
    broadcastable = st_numpy.mutually_broadcastable_shapes(
        num_shapes=count, max_dims=3, min_side=0, max_side=3
    )
    pairs = zip(promotable(draw, dtypes, count), draw(broadcastable).input_shapes, strict=True)
    return [draw(arrays(family, shape, extreme)) for family, shape in pairs]


# ---- Element-wise ----


@case("acos acosh asin asinh atan atanh cos cosh exp expm1 log log10 log1p log2 sin sinh tan tanh")
def float_function(name: str, draw: Draw) -> None:
    agree(name, draw(arrays(FLOATS)), ulps=OPCODE_ULPS)


@case("sqrt reciprocal signbit")
def exact_float_function(name: str, draw: Draw) -> None:
    agree(name, draw(arrays(FLOATS)))


@case(
    "abs ceil conj floor imag isfinite isinf isnan negative positive real round sign square trunc"
)
def exact_function(name: str, draw: Draw) -> None:
    agree(name, draw(arrays(NUMBERS)))


@case("bitwise_invert logical_not")
def inversion(name: str, draw: Draw) -> None:
    agree(name, draw(arrays([*INTEGERS, "bool"])))


BINARY = {
    **dict.fromkeys(
        ["add", "subtract", "multiply", "maximum", "minimum", "floor_divide", "remainder"], NUMBERS
    ),
    **dict.fromkeys(["less", "less_equal", "greater", "greater_equal", "pow"], NUMBERS),
    **dict.fromkeys(["equal", "not_equal", "logical_and", "logical_or", "logical_xor"], ALL),
    **dict.fromkeys(["bitwise_and", "bitwise_or", "bitwise_xor"], [*INTEGERS, "bool"]),
    **dict.fromkeys(["bitwise_left_shift", "bitwise_right_shift"], INTEGERS),
    **dict.fromkeys(["divide", "copysign", "nextafter", "atan2", "hypot", "logaddexp"], FLOATS),
}
OPERATORS = {
    **{"add": "add", "subtract": "sub", "multiply": "mul", "divide": "truediv", "pow": "pow"},
    **{"floor_divide": "floordiv", "remainder": "mod", "bitwise_and": "and_", "bitwise_or": "or_"},
    **{"bitwise_xor": "xor", "bitwise_left_shift": "lshift", "bitwise_right_shift": "rshift"},
    **{"less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge", "equal": "eq"},
    "not_equal": "ne",
}


@case(" ".join(BINARY))
def binary(name: str, draw: Draw) -> None:
    """As a function and as an operator, with a Python number on either side or none."""
    pair = operands(draw, BINARY[name])
    if name in ("pow", "bitwise_left_shift", "bitwise_right_shift") and pair[1].dtype.kind == "i":
        pair[1] = numpy.asarray(pair[1] & 127)  # the standard leaves negative ones open
    if (side := draw(st.sampled_from([None, None, 0, 1]))) is not None:
        numbers: dict[str, list[Any]] = {"b": [False, True], "f": [0, 3, -2.5, 0.1, True]}
        pair[side] = draw(st.sampled_from(numbers.get(pair[side].dtype.kind, [0, 1, 7, 100])))
    ulps = OPCODE_ULPS if name in ("pow", "atan2", "hypot", "logaddexp") else 0
    expected = getattr(numpy, name)(*pair)
    scale = 1 if name == "logaddexp" else 0  # its terms may cancel
    assert_same(call(name, *pair), expected, ulps, scale)
    if name in OPERATORS:
        assert_same(getattr(operator, OPERATORS[name])(*map(for_tenon, pair)), expected, ulps)


@case("where")
def where(name: str, draw: Draw) -> None:
    condition, a, b = operands(draw, ALL, 3)
    agree(name, condition.astype(bool), a, b)
    agree(name, condition.astype(bool), a, True if a.dtype == bool else 2)


@case("clip")
def clip(name: str, draw: Draw) -> None:
    x, *bounds = operands(draw, NUMBERS, 3)
    low, high = (draw(st.sampled_from([None, 1, each.astype(x.dtype)])) for each in bounds)
    agree(name, x, min=low, max=high)


# ---- Reductions, sorting and sets ----


@case("all any count_nonzero")
def counting(name: str, draw: Draw) -> None:
    x = draw(arrays())
    agree(name, x, axis=some_axes(draw, x.ndim), keepdims=draw(st.booleans()))


@case("max min")
def extreme(name: str, draw: Draw) -> None:
    x = draw(arrays(NUMBERS, shapes(0, 1)))
    agree(name, x, axis=some_axes(draw, x.ndim), keepdims=draw(st.booleans()))


@case("argmax argmin")
def position_of_extreme(name: str, draw: Draw) -> None:
    x = draw(arrays(NUMBERS, shapes(1, 1)))
    axis = draw(st.sampled_from([None, one_axis(draw, x.ndim)]))
    agree(name, x, axis=axis, keepdims=draw(st.booleans()))


def folded(name: str, x: Any, draw: Draw, **keywords: Any) -> None:
    """Two orders of a sum of n terms differ by at most n roundings of the sum of their sizes."""
    dtype = draw(st.none() | st.just(some_dtype(draw, FLOATS if x.dtype.kind == "f" else SIGNED)))
    if "prod" in name and x.dtype.kind == "f":
        x = numpy.asarray(numpy.sign(x) + x / 16)  # so that no order of factors overflows
    scale = 0 if "prod" in name else float(abs(x.astype(float)).sum())
    agree(name, x, dtype=dtype, ulps=x.size, scale=scale, **keywords)


@case("sum prod")
def total(name: str, draw: Draw) -> None:
    x = draw(arrays(FLOATS, extreme=False) | arrays(INTEGERS))
    folded(name, x, draw, axis=some_axes(draw, x.ndim), keepdims=draw(st.booleans()))


@case("cumulative_sum cumulative_prod")
def running_total(name: str, draw: Draw) -> None:
    x = draw(arrays(FLOATS, shapes(1), False) | arrays(INTEGERS, shapes(1)))
    axis = None if x.ndim == 1 else one_axis(draw, x.ndim)
    folded(name, x, draw, axis=axis, include_initial=draw(st.booleans()))


@case("mean std var")
def statistic(name: str, draw: Draw) -> None:
    x = draw(arrays(FLOATS, extreme=False))
    options = {"axis": some_axes(draw, x.ndim), "keepdims": draw(st.booleans())}
    if name != "mean":
        options["correction"] = draw(st.sampled_from([0, 0.5, 1]))
    agree(name, x, ulps=x.size + 4, scale=float(abs(x).max(initial=0)), **options)


@case("diff")
def diff(name: str, draw: Draw) -> None:
    x = draw(arrays(NUMBERS, shapes(1)))
    ends = {end: x[...] for end in ("prepend", "append") if draw(st.booleans())}
    agree(name, x, axis=one_axis(draw, x.ndim), n=draw(st.integers(1, 3)), **ends)


@case("sort argsort")
def ordering(name: str, draw: Draw) -> None:
    x = draw(arrays(NUMBERS, shapes(1)))
    axis = one_axis(draw, x.ndim)
    agree(name, x, axis=axis, stable=True)
    falling = numpy.flip(getattr(numpy, name)(numpy.flip(x, axis), axis, stable=True), axis)
    expected = falling if name == "sort" else x.shape[axis] - 1 - falling
    assert_same(call(name, x, axis=axis, descending=True), expected)


@case("searchsorted")
def searchsorted(name: str, draw: Draw) -> None:
    line = draw(arrays(NUMBERS)).ravel()
    values, side = draw(arrays([line.dtype.name])), draw(st.sampled_from(["left", "right"]))
    agree(name, numpy.sort(line), values, side=side)
    agree(name, line, values, side=side, sorter=numpy.argsort(line))


@case("nonzero")
def nonzero(name: str, draw: Draw) -> None:
    agree(name, draw(arrays(ALL, shapes(1))))


@case("unique_all unique_counts unique_inverse unique_values")
def unique(name: str, draw: Draw) -> None:
    x = draw(arrays())
    everything, found = numpy.unique_all(x), call(name, x)
    fields = ("values",) if name == "unique_values" else getattr(numpy, name)(x)._fields
    for field in fields:
        assert_same(getattr(found, field, found), getattr(everything, field))


@case("isin")
def isin(name: str, draw: Draw) -> None:
    x, members = (draw(arrays(family)) for family in promotable(draw, ALL))
    agree(name, x, members, invert=draw(st.booleans()))


# ---- Rearranging ----


@case("broadcast_arrays broadcast_shapes broadcast_to")
def broadcasting(name: str, draw: Draw) -> None:
    several = operands(draw, ALL, 3) if draw(st.booleans()) else [draw(arrays()), draw(arrays())]
    given_shapes = [each.shape for each in several]
    arguments = {"broadcast_arrays": several, "broadcast_shapes": given_shapes}.get(name)
    try:
        shape = numpy.broadcast_shapes(*given_shapes)
    except ValueError:
        with pytest.raises(tenon.ShapeError):
            call(name, *(arguments or (several[0], given_shapes[1])))
        with pytest.raises(tenon.ShapeError):
            tenon.logical_and(*several)
        return
    if name == "broadcast_shapes":
        assert tenon.broadcast_shapes(*given_shapes) == shape
    else:
        agree(name, *(arguments or (several[0], shape)))


@case("concat stack")
def joining(name: str, draw: Draw) -> None:
    shape = draw(shapes(1))
    some = [draw(arrays(family, shape)) for family in promotable(draw, ALL, 3)]
    parts = some[: draw(st.integers(1, 3))] * draw(st.sampled_from([1, 1, 7, 100]))
    agree(name, parts, axis=one_axis(draw, len(shape) + (name == "stack")))
    agree("concat", some, axis=None)


@case("unstack")
def unstack(name: str, draw: Draw) -> None:
    x = draw(arrays(ALL, shapes(1) | st.just((2, 19))))
    agree(name, x, axis=one_axis(draw, x.ndim))


@case("expand_dims")
def expand_dims(name: str, draw: Draw) -> None:
    x = draw(arrays())
    agree(name, x, axis=one_axis(draw, x.ndim + 1))
    agree(name, x, axis=draw(st_numpy.valid_tuple_axes(x.ndim + 2, min_size=2, max_size=2)))


@case("squeeze")
def squeeze(name: str, draw: Draw) -> None:
    x = draw(arrays())[None, ..., None]
    agree(name, x, axis=draw(st.sampled_from([0, -1, (0, -1), ()])))


@case("flip roll")
def reordering(name: str, draw: Draw) -> None:
    x = draw(arrays(ALL, shapes(1)))
    axis = some_axes(draw, x.ndim)
    shift = st.integers(-9, 9)
    shifts = shift | st.tuples(*[shift] * len(axis)) if isinstance(axis, tuple) and axis else shift
    agree(name, x, *([draw(shifts)] if name == "roll" else []), axis=axis)


@case("moveaxis permute_dims matrix_transpose")
def transposing(name: str, draw: Draw) -> None:
    x = draw(arrays(ALL, shapes(2)))
    order, other = (tuple(draw(st.permutations(range(x.ndim)))) for _ in range(2))
    count = draw(st.integers(0, x.ndim))
    axes = {"moveaxis": (order[:count], other[:count]), "permute_dims": (order,)}
    agree(name, x, *axes.get(name, ()))
    assert_same(tenon.asarray(x).mT, x.mT)


@case("reshape")
def reshape(name: str, draw: Draw) -> None:
    x = draw(arrays())
    shape = tuple(draw(st.permutations([*x.shape, 1])))
    agree(name, x, (*shape[:-1], -1) if x.size else shape)
    assert not numpy.shares_memory(call(name, x, shape, copy=True), x)
    try:
        numpy.reshape(x, shape, copy=False)
    except ValueError:
        with pytest.raises(tenon.SharingError):
            call(name, x, shape, copy=False)
    else:
        assert numpy.shares_memory(call(name, x, shape, copy=False), x) or not x.size


@case("repeat")
def repeat(name: str, draw: Draw) -> None:
    x = draw(arrays(ALL, shapes(1)))
    axis = draw(st.sampled_from([None, one_axis(draw, x.ndim)]))
    agree(name, x, draw(st.integers(0, 3)), axis=axis)
    agree(name, x, numpy.arange(x.size if axis is None else x.shape[axis]) % 3, axis=axis)


@case("tile")
def tile(name: str, draw: Draw) -> None:
    agree(name, draw(arrays()), tuple(draw(st.lists(st.integers(0, 2), max_size=4))))


@case("tril triu")
def triangle(name: str, draw: Draw) -> None:
    agree(name, draw(arrays(ALL, shapes(2))), k=draw(st.integers(-5, 5)))


@case("take take_along_axis")
def taking(name: str, draw: Draw) -> None:
    x = draw(arrays(ALL, shapes(1, 1)))
    axis = one_axis(draw, x.ndim)
    size, shape = x.shape[axis], list(x.shape)
    shape[axis] = draw(st.integers(0, 4))
    picks = draw(arrays(SIGNED, (shape[axis],) if name == "take" else tuple(shape)))
    indices = picks % (2 * size) - size
    agree(name, x, indices, axis=axis)
    if x.ndim == 1 or (name != "take" and axis == -1):
        agree(name, x, indices)


# ---- Products. Small integers make every order of summing exact. ----


def factor(draw: Draw, family: list[str], shape: tuple[int, ...]) -> Any:
    return numpy.asarray(numpy.round(draw(arrays(family, shape, False))))


@case("matmul vecdot")
def product(name: str, draw: Draw) -> None:
    signature = "(m?,n),(n,p?)->(m?,p?)" if name == "matmul" else "(n),(n)->()"
    fitting = st_numpy.mutually_broadcastable_shapes(signature=signature, min_side=0, max_dims=2)
    pairs = zip(promotable(draw, NUMBERS), draw(fitting).input_shapes, strict=True)
    a, b = (factor(draw, family, shape) for family, shape in pairs)
    agree(name, a, b)
    if name == "matmul":
        assert_same(tenon.asarray(a) @ tenon.asarray(b), a @ b)


@case("tensordot")
def tensordot(name: str, draw: Draw) -> None:
    family, shared = promotable(draw, NUMBERS)[0], draw(shapes())[:2]
    a, b = factor(draw, family, (2, *shared)), factor(draw, family, (*shared, 3))
    agree(name, a, b, axes=len(shared))
    agree(name, a, b.T, axes=(tuple(range(1, a.ndim)), tuple(range(-1, -b.ndim, -1))))


# ---- Making tensors ----


@case("zeros ones full empty zeros_like ones_like full_like empty_like")
def constant(name: str, draw: Draw) -> None:
    like, dtype = draw(arrays()), some_dtype(draw)
    keeps = name.endswith("_like") and draw(st.booleans())
    own = like.dtype if keeps else dtype
    value = numpy.iinfo(own).max if own.kind in "iu" else 0.1 if own.kind == "f" else True
    arguments = [like if name.endswith("_like") else like.shape, *[value] * ("full" in name)]
    if "empty" in name:
        made = call(name, *arguments, dtype=None if keeps else dtype)
        assert (made.shape, made.dtype.name) == (like.shape, own.name)
    else:
        agree(name, *arguments, dtype=None if keeps else dtype)


@case("arange")
def arange(name: str, draw: Draw) -> None:
    start, stop = draw(st.integers(-20, 20)), draw(st.integers(-20, 20))
    step = draw(st.integers(-5, 5).filter(bool))
    agree(name, stop)
    agree(name, start, stop, step, dtype=some_dtype(draw, SIGNED + FLOATS))
    agree(name, start / 4, stop / 8, step / 2, dtype=some_dtype(draw, FLOATS))
    far = range(2**62 + start, 2**62 + stop, step)
    assert_same(tenon.arange(far.start, far.stop, step), numpy.array(far, "int64"))


@case("linspace")
def linspace(name: str, draw: Draw) -> None:
    ends = draw(st.floats(-9, 9, width=16)), draw(st.floats(-9, 9, width=16))
    options = {"dtype": some_dtype(draw, FLOATS), "endpoint": draw(st.booleans())}
    agree(name, *ends, draw(st.integers(0, 9)), ulps=4, scale=9, **options)


@case("eye")
def eye(name: str, draw: Draw) -> None:
    sizes = draw(st.lists(st.integers(0, 4), min_size=1, max_size=2))
    agree(name, *sizes, k=draw(st.integers(-5, 5)), dtype=some_dtype(draw))


@case("meshgrid")
def meshgrid(name: str, draw: Draw) -> None:
    lines = [draw(arrays(["int32"], (size,))) for size in draw(shapes())]
    agree(name, *lines, indexing=draw(st.sampled_from(["xy", "ij"])))


@case("asarray from_dlpack")
def importing(name: str, draw: Draw) -> None:
    x, copy = draw(arrays([*ALL, "float16"])), draw(st.sampled_from([None, False, True]))
    made = getattr(tenon, name)(x, copy=copy)
    assert_same(made, x)
    assert numpy.shares_memory(made, x) == (x.size > 0 and not copy)
    assert repr(made.tolist()) == repr(x.tolist())
    assert_same(tenon.asarray(x.tolist(), dtype=made.dtype), numpy.array(x.tolist(), x.dtype))


@case("astype")
def astype(name: str, draw: Draw) -> None:
    x, dtype = draw(arrays()), some_dtype(draw, [*ALL, "float16"])
    if x.dtype.kind == "f" and dtype.kind in "iu":  # the standard leaves the rest open
        x = numpy.asarray(numpy.clip(numpy.nan_to_num(x), 0, 100))
    agree(name, x, dtype)
    same = tenon.asarray(x)
    assert tenon.astype(same, same.dtype, copy=False) is same
    assert not numpy.shares_memory(tenon.astype(same, same.dtype), x)


# ---- Dtypes ----


@case("result_type can_cast")
def promotion(name: str, draw: Draw) -> None:
    a, b = (some_dtype(draw, family) for family in promotable(draw, ALL))
    assert call(name, a, b) == for_tenon(getattr(numpy, name)(a, b))


@case("finfo iinfo")
def limits(name: str, draw: Draw) -> None:
    dtype = some_dtype(draw, [*FLOATS, "float16"] if name == "finfo" else INTEGERS)
    found, expected = call(name, dtype), getattr(numpy, name)(dtype)
    assert list(found) == [for_tenon(getattr(expected, field)) for field in found._fields]


@case("isdtype")
def isdtype(name: str, draw: Draw) -> None:
    kinds = ["bool", "signed integer", "unsigned integer", "integral", "real floating", "numeric"]
    dtype, kind = some_dtype(draw), draw(st.sampled_from([*kinds, "complex floating"]))
    for asked in (kind, (kind, "bool"), some_dtype(draw)):
        assert call(name, dtype, asked) == numpy.isdtype(dtype, asked)
