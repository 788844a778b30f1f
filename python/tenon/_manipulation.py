"""Functions that rearrange tensors, where the standard or PyTorch asks more than the op has."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from itertools import accumulate, zip_longest

from tenon import _core, _ops
from tenon._core import Tensor
from tenon._dtypes import result_type
from tenon._errors import ArgumentError, ArgumentTypeError, BoundsError, ShapeError, SharingError
from tenon._exchange import ArrayLike, tensor_of
from tenon._extent import Extent
from tenon._signatures import MAX_INPUTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeAlias

__all__ = [
    "broadcast_arrays",
    "broadcast_shapes",
    "concat",
    "expand_dims",
    "flip",
    "repeat",
    "reshape",
    "roll",
    "split",
    "squeeze",
    "stack",
    "tensordot",
    "unstack",
]

Axes: TypeAlias = "int | Sequence[int] | None"


def is_empty(axis: object) -> bool:
    """To an op, an empty list means all axes. To the standard it means none."""
    return isinstance(axis, tuple | list) and not axis


def integer(value: Any, what: str) -> int:
    if not hasattr(value, "__index__"):
        raise ArgumentTypeError(f"{what} must be an integer, not {type(value).__name__}")
    return operator.index(value)


def axis_number(axis: int, rank: int) -> int:
    axis = integer(axis, "the axis")
    if not -rank <= axis < rank:
        raise BoundsError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...]:
    """The shape to which all these broadcast."""
    result = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        named = [size for size in sizes if isinstance(size, Extent)]
        fixed = {integer(size, "a size") for size in sizes if not isinstance(size, Extent)} - {1}
        if len(fixed) > 1 or any(size < 0 for size in fixed):
            raise ShapeError(f"shapes {' and '.join(map(str, shapes))} do not broadcast")
        result.append([*fixed, *named, 1][0])
    return tuple(reversed(result))


def broadcast_arrays(*arrays: ArrayLike) -> tuple[Tensor, ...]:
    """Views of all these, in the shape to which they broadcast."""
    tensors = list(map(tensor_of, arrays))
    shape = broadcast_shapes(*(x.shape for x in tensors))
    return tuple(_ops.broadcast_to(x, shape) for x in tensors)


def _tensors(arrays: Iterable[ArrayLike], call: str) -> list[Tensor]:
    if not hasattr(arrays, "__iter__"):
        raise ArgumentTypeError(f"{call}: it takes a list of tensors, not {type(arrays).__name__}")
    tensors = [x if type(x) is Tensor else tensor_of(x) for x in arrays]
    if not tensors:
        raise ArgumentError(f"{call}: it needs at least one tensor")
    return tensors


def _joined(op: Any, tensors: list[Tensor], axis: int) -> Tensor:
    if len(tensors) > MAX_INPUTS:
        dtype = result_type(*{x.dtype for x in tensors})
        tensors = [x if x.dtype is dtype else _ops.astype(x, dtype) for x in tensors]
        starts = range(0, len(tensors), MAX_INPUTS)
        groups = [op(*tensors[start : start + MAX_INPUTS], axis=axis) for start in starts]
        return _joined(_ops.concat, groups, axis)
    result: Tensor = op(*tensors, axis=axis)
    return result


def concat(arrays: Iterable[ArrayLike], /, axis: int | None = 0) -> Tensor:
    """Tensors joined along an axis that they have or, with None, flattened and joined."""
    tensors = _tensors(arrays, "concat")
    if axis is None:
        return _joined(_ops.concat, [_ops.reshape(x, -1) for x in tensors], 0)
    return _joined(_ops.concat, tensors, axis)


def stack(arrays: Iterable[ArrayLike], /, axis: int = 0) -> Tensor:
    """Tensors of one shape, joined along a new axis."""
    return _joined(_ops.stack, _tensors(arrays, "stack"), axis)


def _as_tuple(results: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return results if isinstance(results, tuple) else (results,)


def unstack(x: ArrayLike, /, axis: int = 0) -> tuple[Tensor, ...]:
    """Views of each layer along an axis, which they lack."""
    x = tensor_of(x)
    axis = axis_number(axis, x.ndim)
    if 0 < x.shape[axis] <= MAX_INPUTS:
        return _as_tuple(_ops.unstack(x, axis))
    return tuple(x[(slice(None),) * axis + (i,)] for i in range(x.shape[axis]))


def split(
    tensor: ArrayLike, split_size_or_sections: int | Sequence[int], axis: int = 0
) -> tuple[Tensor, ...]:
    """Views of parts along an axis: of the given sizes, or of one size and a smaller last."""
    x = tensor_of(tensor)
    axis = axis_number(axis, x.ndim)
    if isinstance(split_size_or_sections, Sequence):
        sizes = list(split_size_or_sections)
    else:
        size, whole = integer(split_size_or_sections, "the size"), x.shape[axis]
        if size < 1:
            raise ArgumentError(f"split: the size must be positive, not {size}")
        sizes = [min(size, whole - start) for start in range(0, whole, size)] or [0]
    if len(sizes) <= MAX_INPUTS:
        return _as_tuple(_ops.split(x, axis, sizes))
    if min(sizes) < 0 or sum(sizes) != x.shape[axis]:
        raise ShapeError(f"split: sizes {sizes} do not add up to {x.shape[axis]}")
    ends = zip(sizes, accumulate(sizes), strict=True)
    return tuple(x[(slice(None),) * axis + (slice(end - size, end),)] for size, end in ends)


def expand_dims(x: ArrayLike, /, axis: int | Sequence[int] = 0) -> Tensor:
    """A view with axes of size 1 at these places of the result."""
    if not isinstance(axis, tuple | list):
        return _ops.expand_dims(x, axis)  # type: ignore[arg-type]
    result = tensor_of(x)
    places = sorted({axis_number(each, result.ndim + len(axis)) for each in axis})
    if len(places) < len(axis):
        raise ArgumentError(f"expand_dims: {axis} names an axis twice")
    for place in places:
        result = _ops.expand_dims(result, place)
    return result


def squeeze(x: ArrayLike, /, axis: Axes = None) -> Tensor:
    """A view without these axes, which must have size 1; with None, without all that have."""
    return _ops.identity(x) if is_empty(axis) else _ops.squeeze(x, axis)


def flip(x: ArrayLike, /, axis: Axes = None) -> Tensor:
    """A view that is reversed along these axes, or all."""
    return _ops.identity(x) if is_empty(axis) else _ops.flip(x, axis)


def reshape(x: ArrayLike, /, shape: int | Sequence[int], *, copy: bool | None = None) -> Tensor:
    """The same elements in another shape, in which one size may be -1. A view if it can be."""
    result = _ops.reshape(x, shape)
    if copy is None:
        return result
    is_view = _core.buffer_of(result) == _core.buffer_of(tensor_of(x))
    if not copy and not is_view and 0 not in result.shape:
        raise SharingError(f"reshape: copy=False, but no strides give shape {result.shape}")
    return _ops.copy(result) if copy and is_view else result


def repeat(x: ArrayLike, repeats: int | ArrayLike, /, axis: int | None = None) -> Tensor:
    """Each layer along an axis, or each element, several times in a row."""
    if isinstance(repeats, int | Extent):
        return _ops.repeat(x, repeats=repeats, axis=axis)  # type: ignore[arg-type]
    return _ops.repeat(x, repeats, axis=axis)


def roll(x: ArrayLike, /, shift: int | Sequence[int], axis: Axes = None) -> Tensor:
    """x moved on along some axes, or as if flattened. Its end comes round."""
    return _ops.copy(x) if is_empty(axis) else _ops.roll(x, shift, axis)


def tensordot(x1: ArrayLike, x2: ArrayLike, /, axes: int | Sequence[Any] = 2) -> Tensor:
    """Sums of products over two lists of axes, or over the last of x1 and the first of x2."""
    if not isinstance(axes, Sequence):
        return _ops.tensordot(x1, x2, axes)
    if len(axes) != 2:
        raise ArgumentError("tensordot: axes must be a number, or a list of axes for each operand")
    return _ops.tensordot(x1, x2, 0, *axes)
