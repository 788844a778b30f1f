"""Reductions, sorting, searching and sets, in the standard's forms."""

from __future__ import annotations

from tenon import _ops
from tenon._core import Tensor
from tenon._dtypes import DTypeLike
from tenon._errors import ArgumentError, ShapeError
from tenon._exchange import ArrayLike, tensor_of
from tenon._manipulation import Axes, is_empty

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tenon._records import TopK, UniqueAll, UniqueCounts, UniqueInverse

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "argsort",
    "count_nonzero",
    "cumulative_prod",
    "cumulative_sum",
    "diff",
    "logsumexp",
    "max",
    "mean",
    "min",
    "nonzero",
    "prod",
    "sort",
    "std",
    "sum",
    "top_k",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "var",
]


def _reduce(op: Any, x: ArrayLike, axis: Axes, keepdims: bool, *rest: float) -> Tensor:
    if axis is not None and type(axis) is not int and is_empty(axis):
        x, axis, keepdims = _ops.expand_dims(x, -1), -1, False
    result: Tensor = op(x, axis, keepdims, *rest) if rest else op(x, axis, keepdims)
    return result


def _reduce_in(op: Any, x: ArrayLike, axis: Axes, dtype: DTypeLike, keepdims: bool) -> Tensor:
    return _ops.astype(_reduce(op, _ops.astype(x, dtype), axis, keepdims), dtype)


def sum(
    x: ArrayLike, /, axis: Axes = None, *, dtype: DTypeLike = None, keepdims: bool = False
) -> Tensor:
    """The sum over some axes, or all. By default, integers give int64 or uint64."""
    if dtype is None:
        return _reduce(_ops.sum, x, axis, keepdims)
    return _reduce_in(_ops.sum, x, axis, dtype, keepdims)


def prod(
    x: ArrayLike, /, axis: Axes = None, *, dtype: DTypeLike = None, keepdims: bool = False
) -> Tensor:
    """The product over some axes, or all. By default, integers give int64 or uint64."""
    if dtype is None:
        return _reduce(_ops.prod, x, axis, keepdims)
    return _reduce_in(_ops.prod, x, axis, dtype, keepdims)


def mean(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The mean over some axes, or all."""
    return _reduce(_ops.mean, x, axis, keepdims)


def var(
    x: ArrayLike, /, axis: Axes = None, *, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """The variance over some axes, or all. A `correction` of 1 gives that of a sample."""
    return _reduce(_ops.var, x, axis, keepdims, correction)


def std(
    x: ArrayLike, /, axis: Axes = None, *, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """The root of `var`."""
    return _reduce(_ops.std, x, axis, keepdims, correction)


def max(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The greatest element over some axes, or all; NaN if there is one."""
    return _reduce(_ops.max, x, axis, keepdims)


def min(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The least element over some axes, or all; NaN if there is one."""
    return _reduce(_ops.min, x, axis, keepdims)


def argmax(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The position of the first NaN, or else of the first greatest element."""
    return _reduce(_ops.argmax, x, axis, keepdims)


def argmin(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The position of the first NaN, or else of the first least element."""
    return _reduce(_ops.argmin, x, axis, keepdims)


def any(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Whether some element is not zero, over some axes, or all."""
    return _reduce(_ops.any, x, axis, keepdims)


def all(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Whether no element is zero, over some axes, or all."""
    return _reduce(_ops.all, x, axis, keepdims)


def count_nonzero(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """How many elements are not zero, over some axes, or all."""
    return _reduce(_ops.count_nonzero, x, axis, keepdims)


def logsumexp(input: ArrayLike, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """log(sum(exp(x))) over some axes, or all, with no overflow on the way."""
    return _reduce(_ops.logsumexp, input, axis, keepdims)


# ---- Along one axis ----


def only_axis(x: Tensor, axis: int | None, call: str) -> int:
    if axis is None and x.ndim != 1:
        raise ArgumentError(f"{call}: shape {x.shape} is not that of a vector, so give an axis")
    return 0 if axis is None else axis


def _scan(op: Any, x: Tensor, axis: int | None, dtype: DTypeLike, initial: bool) -> Tensor:
    x = _ops.reshape(x, 1) if x.ndim == 0 else x
    axis = only_axis(x, axis, op.__name__)
    result: Tensor = op(x if dtype is None else _ops.astype(x, dtype), axis, initial)
    return result if dtype is None else _ops.astype(result, dtype)


def cumulative_sum(
    x: ArrayLike,
    /,
    axis: int | None = None,
    *,
    dtype: DTypeLike = None,
    include_initial: bool = False,
) -> Tensor:
    """The running sum along an axis. `include_initial` puts a 0 in front."""
    return _scan(_ops.cumulative_sum, tensor_of(x), axis, dtype, include_initial)


def cumulative_prod(
    x: ArrayLike,
    /,
    axis: int | None = None,
    *,
    dtype: DTypeLike = None,
    include_initial: bool = False,
) -> Tensor:
    """The running product along an axis. `include_initial` puts a 1 in front."""
    return _scan(_ops.cumulative_prod, tensor_of(x), axis, dtype, include_initial)


def diff(
    x: ArrayLike,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: ArrayLike = None,
    append: ArrayLike = None,
) -> Tensor:
    """Each element less the one before, n times over, after `prepend` and `append` are joined."""
    return _ops.diff(x, prepend, append, axis, n)


def sort(
    x: ArrayLike, /, axis: int = -1, *, descending: bool = False, stable: bool = True
) -> Tensor:
    """x in order along an axis. NaN counts as the largest value. Every sort is stable."""
    return _ops.sort(x, axis, descending)


def argsort(
    x: ArrayLike, /, axis: int = -1, *, descending: bool = False, stable: bool = True
) -> Tensor:
    """The positions that put x in order along an axis. Every sort is stable."""
    return _ops.argsort(x, axis, descending)


def top_k(
    input: ArrayLike, k: int, axis: int = -1, largest: bool = True, sorted: bool = True
) -> TopK:
    """The k largest, or smallest, along an axis, and their positions. They are always sorted."""
    from tenon._records import TopK

    return TopK(*_ops.top_k(input, axis, largest, k))


def nonzero(x: ArrayLike, /) -> tuple[Tensor, ...]:
    """For each axis, the indices of the elements that are not zero."""
    if tensor_of(x).ndim == 0:
        raise ShapeError("nonzero: a tensor of rank 0 has no indices")
    found = _ops.nonzero(x)
    return found if isinstance(found, tuple) else (found,)


# ---- Sets ----


def unique_all(x: ArrayLike, /) -> UniqueAll:
    """The distinct values, rising; where each first is; which each element is; and their counts."""
    from tenon._records import UniqueAll

    return UniqueAll(*_ops.unique_all(x))


def unique_counts(x: ArrayLike, /) -> UniqueCounts:
    """The distinct values, rising, and how often each occurs."""
    from tenon._records import UniqueCounts

    return UniqueCounts(*_ops.unique_counts(x))


def unique_inverse(x: ArrayLike, /) -> UniqueInverse:
    """The distinct values, rising, and which of them each element is."""
    from tenon._records import UniqueInverse

    return UniqueInverse(*_ops.unique_inverse(x))
