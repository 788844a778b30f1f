"""The methods of Tensor that are written in Python. _core.pyi has their types."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from types import ModuleType

from tenon import _autograd, _core, _exchange, _ops, _sparse
from tenon._core import Tensor
from tenon._devices import Device, DeviceLike
from tenon._dtypes import BY_NAME, DType, DTypeLike
from tenon._errors import ArgumentError, ArgumentTypeError, ShapeError
from tenon._manipulation import reshape

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")

# x.NAME(...) is tenon.NAME(x, ...).
_FUNCTIONS = """
    abs all any argmax argmin argsort astype broadcast_to clip copy cos cumulative_sum
    detach exp expand_dims flatten flip log log_softmax logsumexp matmul max mean min
    permute_dims pow prod relu round sigmoid sin softmax sort split sqrt square squeeze std sum
    swap_axes tanh to_dense to_sparse top_k tril triu var
"""


def _method(name: str) -> Callable[..., Any]:
    """The package's own function, or one that calls the op, which cannot itself be a method."""
    function: Any = vars(sys.modules["tenon"]).get(name)
    if function:
        return function  # type: ignore[no-any-return]

    def method(*arguments: Any, **keywords: Any) -> Any:
        nonlocal function
        function = function or getattr(_ops, name)
        return function(*arguments, **keywords)

    method.__name__ = method.__qualname__ = name
    method.__doc__ = f"tenon.{name} of this tensor."
    return method


def _restored(data: bytes, shape: tuple[int, ...], dtype: DType, requires_grad: bool) -> Tensor:
    return _core.from_bytes(data, shape, dtype).requires_grad_(requires_grad)


def _restored_sparse(coordinates: Tensor, values: Tensor, shape: Any, learns: bool) -> Tensor:
    return _sparse.sparse(coordinates, values, shape).requires_grad_(learns)


class _Methods:
    """Each of these becomes Tensor's."""

    __array_priority__ = 100  # so that `array * tensor` is a tensor, and keeps its gradient
    __array__ = numpy = _exchange.to_numpy
    __dlpack__ = _exchange.to_dlpack
    __dlpack_device__ = _exchange.dlpack_device
    tolist = _exchange.to_list
    backward = _autograd.backward

    @property
    def size(self: Any) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def T(self: Any) -> Tensor:
        """The transpose of a matrix."""
        if self.ndim != 2:
            raise ShapeError(f"T is for matrices, not shape {self.shape}; use mT or permute_dims")
        return _ops.matrix_transpose(self)

    @property
    def mT(self: Any) -> Tensor:
        """A view with the last two axes exchanged."""
        return _ops.matrix_transpose(self)

    def requires_grad_(self: Any, requires_grad: bool = True) -> Any:
        """Makes this tensor a parameter, which collects gradients in `grad`, and gives it."""
        self.requires_grad = requires_grad
        return self

    def reshape(self: Any, *shape: Any, **options: Any) -> Tensor:
        """tenon.reshape, with the shape as one argument or as several."""
        if not options:
            return _ops.reshape(self, shape[0] if len(shape) == 1 else shape)
        shapes = shape if len(shape) == 1 or "shape" in options else (shape,)
        return reshape(self, *shapes, **options)

    def to(self: Any, device: DeviceLike | DType = None, dtype: DTypeLike = None) -> Tensor:
        """This tensor on a device, in a dtype, or both: itself, if it is so already."""
        if not isinstance(device, Device | str | None) or device in BY_NAME:
            return _exchange.asarray(self, device)
        return _exchange.asarray(self, dtype, device=device)

    def to_device(self: Any, device: Device | str, /, *, stream: None = None) -> Tensor:
        """This tensor on a device."""
        if stream is not None:
            raise ArgumentError("to_device: a device has one stream, so none can be given")
        return _exchange.asarray(self, device=device)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in API_VERSIONS:
            raise ArgumentError(f"the version must be one of {API_VERSIONS}, not {api_version!r}")
        return sys.modules["tenon"]

    def __len__(self: Any) -> int:
        if self.ndim == 0:
            raise ArgumentTypeError("a tensor of rank 0 has no length")
        return self.shape[0]  # type: ignore[no-any-return]

    def __iter__(self: Any) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __reversed__(self: Any) -> Iterator[Tensor]:
        return map(self.__getitem__, reversed(range(len(self))))

    def __contains__(self: Any, value: Any) -> bool:
        return bool(_ops.any(self == value))

    def __complex__(self: Any) -> complex:
        return complex(float(self))

    def __format__(self: Any, specification: str) -> str:
        return format(self.item(), specification) if specification else str(self)

    def __str__(self: Any) -> str:
        try:
            return _core.text_of(self).rstrip("\n") if not _core.is_tracing() else "traced"
        except ArgumentError:  # it is left over from a trace
            return "traced"

    def __repr__(self: Any) -> str:
        start = "sparse Tensor(" if self.is_sparse else "Tensor("
        facts = [str(self).replace("\n", "\n" + " " * len(start))]
        if self.is_sparse or "..." in facts[0] or facts[0] in ("[]", "traced"):
            facts.append(f"shape={self.shape}")
        facts += [f"dtype={self.dtype.name}", f"device={self.device}"]
        return start + ", ".join(facts + ["requires_grad=True"] * self.requires_grad) + ")"

    def __reduce__(self: Any) -> tuple[Any, ...]:
        """A pickle has the values, and is loaded onto the selected device."""
        if self.is_sparse:
            parts = _core.sparse_coordinates(self), _ops.detach(_core.sparse_values(self))
            return _restored_sparse, (*parts, self.shape, self.requires_grad)
        return _restored, (_core.to_bytes(self, None), self.shape, self.dtype, self.requires_grad)

    def __deepcopy__(self: Any, memo: object = None) -> Tensor:
        return _ops.copy(_ops.detach(self)).requires_grad_(self.requires_grad)

    __copy__ = __deepcopy__


def add_methods() -> None:
    own = set(vars(type("Empty", (), {})))
    methods = {name: value for name, value in vars(_Methods).items() if name not in own}
    for name, method in (methods | {name: _method(name) for name in _FUNCTIONS.split()}).items():
        setattr(Tensor, name, method)
