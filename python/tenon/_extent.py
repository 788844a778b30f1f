"""A size that depends on a named dimension, while a function is traced."""

from __future__ import annotations

from tenon import _core, _ops
from tenon._errors import UnsupportedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE = range(4)
_OPS = ("add", "subtract", "multiply", "floor_divide")


def _combine(arithmetic: int, left: object, right: object) -> Any:
    if isinstance(left, int | Extent) and isinstance(right, int | Extent):
        return _core.combine_extents(arithmetic, left, right)
    if isinstance(left, float) or isinstance(right, float):
        return getattr(_ops, _OPS[arithmetic])(left, right)
    return NotImplemented


class Extent:
    """Stands in shapes, slices and arithmetic with tensors. Each run works it out again.

    Where Python would give a float, it gives a float32 tensor.
    """

    __slots__ = ("_tenon_token",)

    def __init__(self, token: int) -> None:
        self._tenon_token = token

    def __add__(self, other: int | Extent) -> Any:
        return _combine(_ADD, self, other)

    def __sub__(self, other: int | Extent) -> Any:
        return _combine(_SUBTRACT, self, other)

    def __rsub__(self, other: int) -> Any:
        return _combine(_SUBTRACT, other, self)

    def __mul__(self, other: int | Extent) -> Any:
        return _combine(_MULTIPLY, self, other)

    def __floordiv__(self, other: int | Extent) -> Any:
        return _combine(_DIVIDE, self, other)

    def __rfloordiv__(self, other: int) -> Any:
        return _combine(_DIVIDE, other, self)

    def __mod__(self, other: int | Extent) -> Any:
        return self - self // other * other

    def __truediv__(self, other: Any) -> Any:
        return _ops.divide(self, other)

    def __rtruediv__(self, other: float) -> Any:
        return _ops.divide(other, self)

    def __pow__(self, other: float) -> Any:
        return _ops.pow(self, other)

    def __neg__(self) -> Any:
        return 0 - self

    __radd__, __rmul__ = __add__, __mul__

    def _refuse(self, *_: object) -> NoReturn:
        raise UnsupportedError(
            "this size depends on a named dimension, so Python cannot see its value; use it in "
            "shapes, slices, + - * // % and arithmetic with tensors, or leave the axis unnamed"
        )

    __bool__ = __index__ = __float__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, int | Extent):
            return NotImplemented
        if isinstance(other, int) or other._tenon_token != self._tenon_token:
            self._refuse()
        return True

    def __repr__(self) -> str:
        return "?"
