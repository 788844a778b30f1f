"""Dtypes, their limits, and how they promote."""

from __future__ import annotations

import builtins

from tenon import _core
from tenon._core import Tensor
from tenon._errors import ArgumentError, DTypeError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeAlias

    from tenon._records import FloatInfo, IntegerInfo

__all__ = [
    "DType",
    "bfloat16",
    "bool",
    "can_cast",
    "finfo",
    "float16",
    "float32",
    "float64",
    "iinfo",
    "int8",
    "int16",
    "int32",
    "int64",
    "isdtype",
    "result_type",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]

BOOL, SIGNED, UNSIGNED, FLOATING = "bool", "signed integer", "unsigned integer", "real floating"
BY_NAME: dict[str, DType] = {}


class DType:
    """The type of a tensor's elements. Where a call takes one, its name or NumPy's will do."""

    __module__ = "tenon"
    __slots__ = ("itemsize", "kind", "name")

    def __init__(self, name: str, kind: str, itemsize: int) -> None:
        self.name, self.kind, self.itemsize = name, kind, itemsize

    def __repr__(self) -> str:
        return f"tenon.{self.name}"

    def __reduce__(self) -> str:
        return self.name


DTypeLike: TypeAlias = "Any"


def _define(name: str, kind: str, itemsize: int) -> DType:
    return BY_NAME.setdefault(name, DType(name, kind, itemsize))


bool = _define("bool", BOOL, 1)
int8, int16, int32, int64 = (_define(f"int{8 * size}", SIGNED, size) for size in (1, 2, 4, 8))
uint8, uint16, uint32, uint64 = (_define(f"uint{8 * n}", UNSIGNED, n) for n in (1, 2, 4, 8))
float16, float32, float64 = (_define(f"float{8 * size}", FLOATING, size) for size in (2, 4, 8))
bfloat16 = _define("bfloat16", FLOATING, 2)


def dtype_from(value: DTypeLike) -> DType:
    """From a dtype of Tenon's, NumPy's or PyTorch's, its name, or bool, int or float."""
    if isinstance(value, DType):
        return value
    name = value.__name__ if isinstance(value, type) else str(value)
    if value is int or value is float:
        name = "int64" if value is int else "float32"
    found = BY_NAME.get(name.removeprefix("torch."))
    if found is None:
        raise DTypeError(f"Tenon has no dtype {name!r}; it has {', '.join(BY_NAME)}")
    return found


def _dtype_of(value: Tensor | DTypeLike) -> DType:
    return value.dtype if isinstance(value, Tensor) else dtype_from(value)


def finfo(type: Tensor | DTypeLike, /) -> FloatInfo:
    """The precision and the limits of a float dtype."""
    dtype = _dtype_of(type)
    if dtype.kind != FLOATING:
        raise DTypeError(f"finfo: {dtype.name} is no float dtype")
    bits = 8 * dtype.itemsize
    fraction = {float16: 10, bfloat16: 7, float32: 23, float64: 52}[dtype]
    exponent = 2 ** (bits - fraction - 2) - 1
    largest = (2 - 2.0**-fraction) * 2.0**exponent
    from tenon._records import FloatInfo

    return FloatInfo(bits, 2.0**-fraction, largest, -largest, 2.0 ** (1 - exponent), dtype)


def iinfo(type: Tensor | DTypeLike, /) -> IntegerInfo:
    """The limits of an integer dtype."""
    dtype = _dtype_of(type)
    if dtype.kind not in (SIGNED, UNSIGNED):
        raise DTypeError(f"iinfo: {dtype.name} is no integer dtype")
    bits = 8 * dtype.itemsize
    least = -(1 << bits - 1) if dtype.kind == SIGNED else 0
    from tenon._records import IntegerInfo

    return IntegerInfo(bits, least + (1 << bits) - 1, least, dtype)


_KINDS: dict[str, tuple[str, ...]] = {
    **{kind: (kind,) for kind in (BOOL, SIGNED, UNSIGNED, FLOATING)},
    "integral": (SIGNED, UNSIGNED),
    "complex floating": (),
    "numeric": (SIGNED, UNSIGNED, FLOATING),
}


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> builtins.bool:
    """Whether `dtype` is that dtype or of that kind, such as "integral", or is any of several."""
    if isinstance(kind, tuple):
        return any([isdtype(dtype, each) for each in kind])
    if not isinstance(kind, str):
        return dtype_from(dtype) is dtype_from(kind)
    if kind not in _KINDS:
        raise ArgumentError(f"isdtype: the kind must be one of {list(_KINDS)}, not {kind!r}")
    return dtype_from(dtype).kind in _KINDS[kind]


def result_type(*arrays_and_dtypes: Tensor | DTypeLike) -> DType:
    """The dtype in which these tensors, dtypes and numbers meet."""
    if not arrays_and_dtypes:
        raise ArgumentError("result_type: it needs a tensor or a dtype")
    numbers = [each for each in arrays_and_dtypes if isinstance(each, int | float)]
    dtypes = [_dtype_of(each) for each in arrays_and_dtypes if not isinstance(each, int | float)]
    result = bool
    for dtype in sorted(dtypes, key=lambda each: each.kind != FLOATING):
        name = _core.promote(result, dtype)
        if name not in BY_NAME:
            raise DTypeError(f"no dtype holds both {result.name} and {dtype.name}")
        result = BY_NAME[name]
    if result.kind != FLOATING and any(isinstance(each, float) for each in numbers):
        return float32
    if result is bool and not all(isinstance(each, builtins.bool) for each in numbers):
        return int64
    return result


def can_cast(from_: Tensor | DTypeLike, to: DTypeLike, /) -> builtins.bool:
    """Whether promotion takes the one dtype to the other."""
    return _core.promote(_dtype_of(from_), to) == dtype_from(to).name
