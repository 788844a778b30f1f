"""The standard's functions that make tensors."""

from __future__ import annotations

from collections.abc import Sequence

from tenon import _dtypes, _ops
from tenon._core import Tensor
from tenon._devices import DeviceLike
from tenon._dtypes import DTypeLike
from tenon._errors import ArgumentError, ShapeError
from tenon._exchange import ArrayLike, asarray, tensor_of
from tenon._extent import Extent
from tenon._manipulation import broadcast_arrays

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal, TypeAlias

__all__ = [
    "arange",
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "linspace",
    "meshgrid",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]

Shape: TypeAlias = "int | Sequence[int]"

_EXACT = 2**53  # the ops take numbers as doubles


def placed(x: Tensor, device: DeviceLike) -> Tensor:
    return x if device is None else _ops.to(x, device)


def full(
    shape: Shape, fill_value: float, *, dtype: DTypeLike = None, device: DeviceLike = None
) -> Tensor:
    """One value in a given shape. The default dtype is bool, int64 or float32, as the value is."""
    value = asarray(fill_value, dtype, device=device)
    return _ops.copy(_ops.broadcast_to(value, shape))


def zeros(shape: Shape, dtype: DTypeLike = None, *, device: DeviceLike = None) -> Tensor:
    """Zeros, by default of float32."""
    if device is None:
        return _ops.zeros(shape, dtype)
    return full(shape, 0.0, dtype=dtype, device=device)


def ones(shape: Shape, dtype: DTypeLike = None, *, device: DeviceLike = None) -> Tensor:
    """Ones, by default of float32."""
    if device is None:
        return _ops.ones(shape, dtype)
    return full(shape, 1.0, dtype=dtype, device=device)


def empty(shape: Shape, dtype: DTypeLike = None, *, device: DeviceLike = None) -> Tensor:
    """A tensor whose values are yet to be written."""
    return zeros(shape, dtype=dtype, device=device)


def full_like(
    x: ArrayLike, /, fill_value: float, *, dtype: DTypeLike = None, device: DeviceLike = None
) -> Tensor:
    """One value in the shape of x and, by default, its dtype and on its device."""
    x = tensor_of(x)
    dtype = x.dtype if dtype is None else dtype
    return full(x.shape, fill_value, dtype=dtype, device=device or x.device)


def zeros_like(x: ArrayLike, /, *, dtype: DTypeLike = None, device: DeviceLike = None) -> Tensor:
    """Zeros in the shape of x and, by default, its dtype and on its device."""
    if dtype is None and device is None:
        return _ops.zeros_like(x)
    return full_like(x, 0, dtype=dtype, device=device)


def ones_like(x: ArrayLike, /, *, dtype: DTypeLike = None, device: DeviceLike = None) -> Tensor:
    """Ones in the shape of x and, by default, its dtype and on its device."""
    if dtype is None and device is None:
        return _ops.ones_like(x)
    return full_like(x, 1, dtype=dtype, device=device)


def empty_like(x: ArrayLike, /, *, dtype: DTypeLike = None, device: DeviceLike = None) -> Tensor:
    """A tensor like x, whose values are yet to be written."""
    return zeros_like(x, dtype=dtype, device=device)


def _number(value: Any) -> Any:
    """A tensor's or NumPy's number as Python's."""
    return value.item() if hasattr(value, "item") else value


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DTypeLike = None,
    device: DeviceLike = None,
) -> Tensor:
    """Values a step apart, from `start` up to but without `stop`; or from 0 up to `start`."""
    bounds = (0, start, step) if stop is None else (start, stop, step)
    first, last, stride = map(_number, bounds)
    if not all(isinstance(each, int | Extent) for each in (first, last, stride)):
        dtype = _dtypes.float32 if dtype is None else dtype
        return placed(_ops.arange(first, last, stride, dtype), device)
    if all(isinstance(each, int) and abs(each) < _EXACT // 4 for each in (first, last, stride)):
        return placed(_ops.arange(first, last, stride, dtype), device)
    if stride == 0:
        raise ArgumentError("arange: the step is 0")
    count: Any = -((first - last) // stride)
    positions = _ops.flat_indices(max(count, 0) if isinstance(count, int) else count)
    if not isinstance(first, Extent):  # int64 wraps, so uint64's upper half comes out right too
        asarray(first, dtype)
        first = (first + 2**63) % 2**64 - 2**63
    return asarray(positions * ((stride + 2**63) % 2**64 - 2**63) + first, dtype, device=device)


def linspace(
    start: float,
    stop: float,
    /,
    num: int,
    *,
    dtype: DTypeLike = None,
    device: DeviceLike = None,
    endpoint: bool = True,
) -> Tensor:
    """`num` evenly spaced values. Without `endpoint` they end one step short of `stop`."""
    return placed(_ops.linspace(start, stop, num, endpoint, dtype), device)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike = None,
    device: DeviceLike = None,
) -> Tensor:
    """A matrix with ones on diagonal k, which is above the main one if positive."""
    if isinstance(n_cols, int) and n_cols < 0:
        raise ShapeError(f"eye: {n_cols} columns")
    return placed(_ops.eye(n_rows, -1 if n_cols is None else n_cols, k, dtype), device)


def meshgrid(*arrays: ArrayLike, indexing: Literal["xy", "ij"] = "xy") -> tuple[Tensor, ...]:
    """Each vector, spread over the grid of all. With "xy" the first two axes are exchanged."""
    if indexing not in ("xy", "ij"):
        raise ArgumentError(f"meshgrid: indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    lines = (
        _ops.reshape(vector, [-1 if each == axis else 1 for each in range(len(axes))])
        for vector, axis in zip(arrays, axes, strict=True)
    )
    return tuple(map(_ops.copy, broadcast_arrays(*lines)))
