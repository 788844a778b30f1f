"""Sparse tensors, which store only some entries. The ops that have a sparse form take them."""

from collections.abc import Sequence

from tenon import _core
from tenon._core import Tensor
from tenon._dtypes import DTypeLike, int64
from tenon._exchange import ArrayLike, asarray, tensor_of

__all__ = [
    "sparse",
    "sparse_coordinates",
    "sparse_values",
    "sparse_with_values",
    "to_dense",
    "to_sparse",
]


def sparse(
    coordinates: ArrayLike, values: ArrayLike, shape: Sequence[int], *, dtype: DTypeLike = None
) -> Tensor:
    """From coordinates (rank, count) in any order, and values (count). Duplicates add."""
    stored = asarray(values, dtype)
    places = asarray(coordinates, device=stored.device)
    return _core.sparse(asarray(places, int64) if 0 in places.shape else places, stored, shape)


def to_sparse(x: ArrayLike, /) -> Tensor:
    """The elements that are not zero, as a sparse tensor."""
    return _core.to_sparse(tensor_of(x))


def to_dense(x: ArrayLike, /) -> Tensor:
    """A sparse tensor with its zeros filled in."""
    return _core.to_dense(tensor_of(x))


def sparse_coordinates(x: Tensor, /) -> Tensor:
    """The coordinates of the entries, as int64 (rank, count) in row-major order."""
    return _core.sparse_coordinates(x)


def sparse_values(x: Tensor, /) -> Tensor:
    """The stored values, in the memory of x. For a sparse parameter, give these to an optimiser."""
    return _core.sparse_values(x)


def sparse_with_values(x: Tensor, values: ArrayLike, /) -> Tensor:
    """The coordinates of x with other values, whose memory it shares."""
    return _core.sparse_with_values(x, tensor_of(values))
