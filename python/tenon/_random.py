"""Generators, and the random ops whose arguments follow PyTorch's order."""

from __future__ import annotations

import os
from collections.abc import Sequence

from tenon import _dtypes, _ops
from tenon._core import Tensor
from tenon._devices import Device, DeviceLike, selected_device
from tenon._dtypes import DTypeLike
from tenon._errors import ArgumentTypeError
from tenon._exchange import asarray
from tenon._manipulation import integer

__all__ = ["generator", "manual_seed", "normal", "randint"]

_seed = int.from_bytes(os.urandom(8))
_defaults: dict[Device, Tensor] = {}


def generator(seed: int, *, device: DeviceLike = None) -> Tensor:
    """A seed and a counter, for a random op's `generator`. Each draw advances the counter."""
    return asarray([integer(seed, "the seed") % 2**64, 0], _dtypes.uint64, device=device)


def manual_seed(seed: int) -> None:
    """Seeds each device's own generator, which a random op uses unless it is given one."""
    global _seed
    _seed = integer(seed, "the seed")
    for device, state in list(_defaults.items()):
        state[...] = generator(_seed, device=device)


def generator_for(like: Tensor | None) -> Tensor:
    device = selected_device() if like is None else like.device
    if device not in _defaults:
        _defaults.setdefault(device, generator(_seed, device=device))
    return _defaults[device]


def normal(
    mean: float = 0.0,
    std: float = 1.0,
    shape: int | Sequence[int] = (),
    *,
    dtype: DTypeLike = None,
    generator: Tensor | None = None,
) -> Tensor:
    """Floats from a normal distribution, on the generator's device."""
    return _ops.normal(shape, mean, std, dtype=dtype, generator=generator)


def randint(
    low: int = 0,
    high: int | Sequence[int] | None = None,
    shape: int | Sequence[int] | None = None,
    *,
    generator: Tensor | None = None,
) -> Tensor:
    """int64 spread evenly over [low, high). `randint(high, shape)` starts at 0."""
    if isinstance(high, Sequence):
        if shape is not None:
            raise ArgumentTypeError("randint: high must be an integer")
        high, shape = None, high
    low, high = (0, low) if high is None else (low, high)
    shape = () if shape is None else shape
    return _ops.randint(shape, low=low, high=high, generator=generator)
