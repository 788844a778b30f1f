"""The network functions whose arguments in PyTorch are not just the op's."""

from __future__ import annotations

from collections.abc import Sequence

from tenon import _ops
from tenon._core import Tensor
from tenon._errors import ArgumentError
from tenon._exchange import ArrayLike

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal, TypeAlias

__all__ = ["attention", "conv1d", "conv2d", "one_hot"]

Sizes: TypeAlias = "int | Sequence[int]"
Padding: TypeAlias = 'Sizes | Literal["same", "valid"]'


def _padding(padding: Padding) -> dict[str, Any]:
    if not isinstance(padding, str):
        return {"padding": padding}
    if padding not in ("same", "valid"):
        raise ArgumentError(f"padding must be sizes, 'same' or 'valid', not {padding!r}")
    return {"padding_same": padding == "same"}


def conv1d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """The cross-correlation of (N, in, L) with a weight (out, in / groups, K), plus a bias."""
    pads = _padding(padding)
    return _ops.conv1d(input, weight, bias, stride, dilation=dilation, groups=groups, **pads)


def conv2d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """The cross-correlation of (N, in, H, W) with (out, in / groups, KH, KW), plus a bias."""
    pads = _padding(padding)
    return _ops.conv2d(input, weight, bias, stride, dilation=dilation, groups=groups, **pads)


def attention(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    attn_mask: ArrayLike = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
    *,
    offset: int = 0,
    generator: Tensor | None = None,
) -> Tensor:
    """Scaled dot-product attention. Fewer key heads are taken with or without `enable_gqa`.

    With `is_causal`, query i sees the keys up to i + offset.
    """
    inputs = query, key, value, attn_mask
    options: dict[str, Any] = {"is_causal": is_causal, "offset": offset, "scale": scale}
    if dropout_p == 0:
        return _ops.attention(*inputs, **options)
    return _ops.attention_with_dropout(*inputs, dropout_p=dropout_p, generator=generator, **options)


def one_hot(tensor: ArrayLike, num_classes: int = -1) -> Tensor:
    """For each label, a row with a 1 at that class. By default the largest label is the last."""
    if isinstance(num_classes, int) and num_classes == -1:
        num_classes = int(_ops.max(tensor)) + 1
    return _ops.one_hot(tensor, num_classes)
