"""Indexing by arrays and masks, by NumPy's rules, and writing through any index."""

from __future__ import annotations

import math
import operator

from tenon import _core, _dtypes, _ops
from tenon._core import Tensor
from tenon._errors import ArgumentTypeError, BoundsError, DTypeError, ShapeError
from tenon._exchange import ArrayLike, asarray, tensor_of
from tenon._extent import Extent
from tenon._manipulation import broadcast_shapes
from tenon._reductions import nonzero, only_axis

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = ["slice_update", "take"]

_WHOLE = slice(None)


def take(x: ArrayLike, indices: ArrayLike, /, axis: int | None = None) -> Tensor:
    """The slices that the indices pick along an axis, which a vector need not name."""
    x = tensor_of(x)
    return _ops.take(x, indices, only_axis(x, axis, "take"))


def _part(part: Any, x: Tensor) -> Any:
    """A part of a key as an int, a slice, None, an ellipsis, or a tensor of integers or bool."""
    if part is None or part is ... or type(part) in (int, slice, Extent):
        return part
    is_array = hasattr(part, "__len__") or str(getattr(part, "dtype", "")) == "bool"
    if hasattr(part, "__index__") and not is_array and not isinstance(part, bool):
        return operator.index(part)
    try:
        index = asarray(part, device=x.device)
    except (ArgumentTypeError, DTypeError):
        raise BoundsError(f"a tensor cannot be indexed by {type(part).__name__}") from None
    if isinstance(part, list | tuple | range) and 0 in index.shape:
        return _ops.astype(index, _dtypes.int64)
    if index.dtype.kind == _dtypes.FLOATING:
        raise BoundsError(f"indices must be integers or bool, not {index.dtype.name}")
    return index


def _is_mask(part: object) -> bool:
    return isinstance(part, Tensor) and part.dtype is _dtypes.bool


def _check_mask(mask: Tensor, shape: tuple[int, ...], axis: int) -> None:
    pairs = zip(mask.shape, shape[axis:], strict=False)
    differs = any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs)
    if differs or axis + mask.ndim > len(shape):
        raise BoundsError(f"a mask of shape {mask.shape} does not fit {shape} at axis {axis}")


def _axes_taken(part: Any) -> int:
    return 0 if part is None or part is ... else part.ndim if _is_mask(part) else 1


def _split_key(x: Tensor, parts: list[Any]) -> tuple[Tensor, dict[int, Tensor]]:
    """The view that the key's other parts give, and the indices for some axes of that view."""
    unnamed = x.ndim - sum(map(_axes_taken, parts))
    if unnamed < 0:
        raise BoundsError(f"{x.ndim - unnamed} indices are too many for {x.ndim} axes")
    basic: list[Any] = []
    indices: dict[int, Tensor] = {}
    axis = view_axis = 0
    for part in parts:
        if isinstance(part, Tensor):
            picks: tuple[Tensor, ...] = (part,)
            if _is_mask(part):
                _check_mask(part, x.shape, axis)
                picks = nonzero(part if part.ndim else part[None])
            basic += [_WHOLE if _axes_taken(part) else None] * len(picks)
            indices.update(enumerate(picks, view_axis))
            view_axis += len(picks)
        else:
            basic.append(part)
            view_axis += unnamed if part is ... else part is None or isinstance(part, slice)
        axis += unnamed if part is ... else _axes_taken(part)
    return x[tuple(basic)], indices


def _checked(index: Tensor, size: int) -> Tensor:
    """The index as int64 in [0, size). The `take` refuses one out of range, on the device."""
    zeros = _ops.take(_ops.broadcast_to(asarray(0, device=index.device), size), index, 0)
    index = _ops.astype(index, _dtypes.int64)
    return _ops.where(index < 0, index + size, index) + zeros


def get_item(x: Tensor, key: Any) -> Tensor:
    if type(key) is Tensor and key.dtype is _dtypes.int64 and key.device is x.device:
        return _ops.take(x, key, 0)
    parts = [_part(part, x) for part in (key if isinstance(key, tuple) else (key,))]
    if not any(isinstance(part, Tensor) for part in parts):
        return x[tuple(parts)]
    view, indices = _split_key(x, parts)
    try:
        shape = broadcast_shapes(*(index.shape for index in indices.values()))
    except ShapeError as error:
        raise BoundsError(f"the indices' {error}") from None
    # The indices' axes go in front, unless the key's arrays and integers are all neighbours.
    places = [i for i, part in enumerate(parts) if isinstance(part, Tensor | int | Extent)]
    first = min(indices) if places[-1] - places[0] < len(places) else 0
    view = _ops.moveaxis(view, list(indices), range(first, first + len(indices)))
    if len(indices) == 1:
        return _ops.take(view, indices[min(indices)], first)
    end = first + len(indices)
    sizes = view.shape[first:end]
    flat: Any = 0
    for index, size in zip(indices.values(), sizes, strict=True):
        flat = flat * size + _checked(_ops.broadcast_to(index, shape), size)
    merged = _ops.reshape(view, (*view.shape[:first], math.prod(sizes), *view.shape[end:]))
    return _ops.take(merged, flat, first)


def _fitted(value: ArrayLike, x: Tensor, rank: int) -> Tensor:
    """The value in the dtype of x, without leading axes of size 1 that exceed `rank`."""
    fitted = asarray(value, x.dtype, device=x.device)
    while fitted.ndim > rank and fitted.shape[0] == 1:
        fitted = fitted[0]
    return fitted


def slice_update(x: ArrayLike, update: ArrayLike, key: Any) -> Tensor:
    """A copy of x after `x[key] = update`. Gradients flow to both."""
    x = tensor_of(x)
    update = asarray(update, x.dtype, device=x.device)
    if update.ndim == 0 and not isinstance(key, tuple) and _is_mask(key := _part(key, x)):
        _check_mask(key, x.shape, 0)
        return _ops.where(key[(..., *[None] * (x.ndim - key.ndim))], update, x)
    parts = key if isinstance(key, tuple) else (key,)
    if all(type(part) in (int, slice) or part is ... for part in parts):
        return _core.slice_update(x, key, _fitted(update, x, x[key].ndim))
    positions = _ops.to(_ops.flat_indices(x.shape), x.device)[key]
    values = _ops.broadcast_to(_fitted(update, x, positions.ndim), positions.shape)
    flat = [_ops.reshape(each, -1) for each in (x, positions, values)]
    return _ops.reshape(_ops.scatter(flat[0], 0, flat[1], flat[2]), x.shape)


def set_item(x: Tensor, key: Any, value: ArrayLike) -> None:
    parts = tuple(_part(part, x) for part in (key if isinstance(key, tuple) else (key,)))
    if any(isinstance(part, Tensor) for part in parts):
        _ops.assign(x, slice_update(x, value, parts[0] if len(parts) == 1 else parts))
    else:
        view = x[parts]
        _ops.assign(view, _fitted(value, x, view.ndim))
