"""Grad mode and gradients."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from tenon import _core
from tenon._core import Tensor
from tenon._exchange import ArrayLike, asarray

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ParamSpec, TypeVar

    Arguments = ParamSpec("Arguments")
    Result = TypeVar("Result")

__all__ = ["enable_grad", "grad", "is_grad_enabled", "no_grad"]


class _GradMode:
    _enabled: bool

    def __init__(self) -> None:
        self._earlier: list[bool] = []

    def __enter__(self) -> None:
        self._earlier.append(_core.set_grad_mode(self._enabled))

    def __exit__(self, *_: object) -> None:
        _core.set_grad_mode(self._earlier.pop())

    def __call__(self, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        from functools import wraps

        @wraps(function)
        def in_mode(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            with type(self)():
                return function(*arguments, **keywords)

        return in_mode


class no_grad(_GradMode):
    """A context or a decorator, in which this thread records nothing and may write parameters."""

    _enabled = False


class enable_grad(_GradMode):
    """A context or a decorator that undoes `no_grad`."""

    _enabled = True


def is_grad_enabled() -> bool:
    """Whether this thread records ops for autograd."""
    return _core.grad_mode()


def _cotangent(output: Tensor, given: ArrayLike) -> Tensor | None:
    if given is None or isinstance(given, Tensor) or not isinstance(output, Tensor):
        return given
    return asarray(given, output.dtype, device=output.device)


def backward(output: Tensor, gradient: ArrayLike = None, retain_graph: bool = False) -> None:
    """Adds to the `grad` of every parameter behind the tensor.

    `gradient` is that of the tensor itself, and is needed unless it has one element. The tensors
    that ops saved for the pass are then freed, unless `retain_graph` keeps them for another.
    """
    _core.backward(output, _cotangent(output, gradient))
    if not retain_graph:
        _core.release_saved(output)


def grad(
    output: Tensor,
    inputs: Tensor | Iterable[Tensor],
    create_graph: bool = False,
    *,
    grad_outputs: ArrayLike = None,
) -> tuple[Tensor, ...]:
    """The gradient of `output` for each of `inputs`: zeros for one that it does not depend on.

    None is stored. With `create_graph` they have gradients too. `grad_outputs` is the gradient of
    `output`, and is needed unless that has one element.
    """
    is_one = isinstance(inputs, Tensor) or not isinstance(inputs, Iterable)
    wanted = (inputs,) if is_one else tuple(inputs)
    return _core.grad(output, wanted, _cotangent(output, grad_outputs), create_graph)
