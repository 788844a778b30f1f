"""Strategies for NumPy's arrays, the comparison of a tensor with one, and child processes."""

import os
import subprocess
import sys
import textwrap
from functools import cache
from typing import Any

import numpy
from hypothesis import strategies as st
from hypothesis.extra import numpy as st_numpy

import tenon

SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
INTEGERS = SIGNED + UNSIGNED
FLOATS = ["float32", "float64"]
NUMBERS = FLOATS + INTEGERS
ALL = [*NUMBERS, "bool"]

SEEDS = st.integers(0, 2**32 - 1)


@cache
def shapes(least_rank: int = 0, least_size: int = 0) -> Any:
    return st_numpy.array_shapes(min_dims=least_rank, max_dims=4, min_side=least_size, max_side=4)


def filled(shape: tuple[int, ...], dtype: str, seed: int, extreme: bool = True) -> Any:
    """Small values with many ties and, if `extreme`, the dtype's special ones; in some layout."""
    random = numpy.random.default_rng(seed)
    whole = tuple(2 * size for size in shape)
    values = numpy.asarray(random.integers(-4, 5, whole)).astype(dtype)
    if dtype in UNSIGNED and not extreme:
        values = numpy.asarray(random.integers(0, 5, whole)).astype(dtype)
    special: list[Any] = []
    if dtype.startswith("float"):
        values = numpy.where(random.random(whole) < 0.5, values, random.normal(0, 2, whole))
        limits = numpy.finfo(dtype)
        special = [-0.0, 0.5, numpy.inf, -numpy.inf, numpy.nan, limits.max, limits.tiny]
    elif dtype != "bool":
        special = [numpy.iinfo(dtype).min, numpy.iinfo(dtype).max]
    values = values.astype(dtype)
    if extreme and special:
        picks = random.choice(numpy.array(special, dtype), whole)
        values = numpy.where(random.random(whole) < 0.25, picks, values)
    cuts = [(slice(size), slice(1, None, 2), slice(None, None, -2)) for size in shape]
    view = values[(*(each[random.integers(3)] for each in cuts), ...)]
    return view.copy() if random.random() < 0.4 else view


@cache
def _arrays(dtypes: tuple[str, ...], shape: Any, extreme: bool) -> Any:
    shape = st.just(shape) if isinstance(shape, tuple) else shape
    return st.tuples(shape, st.sampled_from(dtypes), SEEDS).map(lambda own: filled(*own, extreme))


def arrays(dtypes: list[str] = ALL, shape: Any = None, extreme: bool = True) -> Any:
    """`shape` is one, or a strategy. To make a strategy costs more than to draw from it."""
    return _arrays(tuple(dtypes), shapes() if shape is None else shape, extreme)


def assert_same(actual: Any, expected: Any, ulps: float = 0, scale: float = 0) -> None:
    """The dtype, the shape and the values. Errors count in units of the last place of the expected
    value plus `scale`."""
    if isinstance(expected, tuple | list):
        assert isinstance(actual, tuple) and len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, ulps, scale)
        return
    expected = numpy.asarray(expected)
    assert isinstance(actual, tenon.Tensor)
    assert (actual.dtype.name, actual.shape) == (expected.dtype.name, expected.shape)
    got = numpy.asarray(actual)
    if ulps and expected.dtype.kind == "f":
        limits = numpy.finfo(expected.dtype)
        atol = ulps * (float(limits.eps) * scale + float(limits.smallest_subnormal))
        close = numpy.isclose(got, expected, ulps * float(limits.eps), atol, equal_nan=True)
        assert close.all(), f"{got[~close]} should be {expected[~close]}"
    else:
        assert numpy.array_equal(got, expected, equal_nan=True), f"{got} should be {expected}"


def run_python(code: str, *arguments: object, **environment: str) -> str:
    """What the code prints in a new interpreter, which must end well."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-3000:]
    return done.stdout.strip()
