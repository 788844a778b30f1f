"""The rest of the standard: its constants, complex functions of real tensors, and inspection."""

from __future__ import annotations

from math import e, inf, nan, pi

from tenon import _dtypes, _ops
from tenon._core import Tensor
from tenon._devices import Device, DeviceLike, devices, selected_device
from tenon._dtypes import DType
from tenon._exchange import MAX_RANK, ArrayLike, tensor_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = [
    "__array_namespace_info__",
    "clip",
    "conj",
    "e",
    "imag",
    "inf",
    "nan",
    "newaxis",
    "pi",
    "real",
]

newaxis = None


def real(x: ArrayLike, /) -> Tensor:
    """x itself, as every dtype is real."""
    return tensor_of(x)


def conj(x: ArrayLike, /) -> Tensor:
    """A copy of x, as every dtype is real."""
    return _ops.copy(x)


def imag(x: ArrayLike, /) -> Tensor:
    """Zeros, as every dtype is real."""
    return _ops.zeros_like(x)


def clip(x: ArrayLike, /, min: ArrayLike = None, max: ArrayLike = None) -> Tensor:
    """x, brought inside the bounds. It keeps its dtype, unless a bound is of a higher kind."""
    x = tensor_of(x)
    result = _ops.clip(x, min, max)
    return _ops.astype(result, x.dtype) if result.dtype.kind == x.dtype.kind else result


class Info:
    """What this namespace can do."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> Device:
        return selected_device()

    def devices(self) -> tuple[Device, ...]:
        return devices()

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, DType | None]:
        return {
            "real floating": _dtypes.float32,
            "complex floating": None,
            "integral": _dtypes.int64,
            "indexing": _dtypes.int64,
        }

    def dtypes(
        self, *, device: DeviceLike = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """The standard's dtypes, which float16 and bfloat16 are not."""
        return {
            name: dtype
            for name, dtype in _dtypes.BY_NAME.items()
            if "float16" not in name and (kind is None or _dtypes.isdtype(dtype, kind))
        }


def __array_namespace_info__() -> Info:
    """The namespace's devices, dtypes and capabilities."""
    return Info()
