"""A row of the sweep: one call of an op, the same in PyTorch, and the inputs that they share."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import torch

import tenon

COLUMNS = 1000
Call = Callable[[], Any]
Fill = Callable[[tuple[int, ...]], Any]


@dataclass(frozen=True)
class Input:
    shape: tuple[int, ...]
    fill: Fill = torch.randn
    written: bool = False  # then each side has a copy of its own

    def of(self, fill: Fill) -> "Input":
        return replace(self, fill=fill)

    def to_write(self) -> "Input":
        return replace(self, written=True)


@dataclass(frozen=True)
class Prepared:
    """A peer with work to do before it is timed. `prepare` takes the arguments."""

    prepare: Callable[..., Call]


@dataclass
class Row:
    name: str  # the op, and after a colon which of its rows this is
    peer: Callable[..., Any] | Prepared
    arguments: tuple[Any, ...]  # of both sides
    attributes: dict[str, Any] = field(default_factory=dict)  # of Tenon's
    random: bool = False  # then only the results' distributions can agree
    own: Callable[..., Any] | None = None  # Tenon's side, if it is not just the op

    @property
    def op(self) -> str:
        return self.name.partition(":")[0]

    @property
    def has_matrix(self) -> bool:
        return any(isinstance(x, Input) and len(x.shape) > 1 for x in self.arguments)

    def written(self, arguments: list[Any]) -> list[Any]:
        pairs = zip(self.arguments, arguments, strict=True)
        return [x for given, x in pairs if isinstance(given, Input) and given.written]

    def draw(self, transposed: bool, seed: int) -> list[Any]:
        """The arguments, with PyTorch's tensors."""
        return [
            (drawn.__wrapped__ if x.written else drawn)(x, transposed, 100 * seed + position)
            if isinstance(x, Input)
            else x
            for position, x in enumerate(self.arguments)
        ]

    def tenon_call(self, arguments: list[Any]) -> Call:
        shared = [tenon.from_dlpack(x) if torch.is_tensor(x) else x for x in arguments]
        return partial(self.own or tenon.op(self.op), *shared, **self.attributes)

    def peer_call(self, arguments: list[Any]) -> Call:
        if isinstance(self.peer, Prepared):
            return self.peer.prepare(*arguments)
        return partial(self.peer, *arguments)


def row(name: str, peer: Callable[..., Any] | Prepared, *arguments: Any, **attributes: Any) -> Row:
    return Row(name, peer, arguments, attributes)


def like(name: str, peer: Callable[..., Any], *arguments: Any, **attributes: Any) -> Row:
    """For attributes that PyTorch calls by the same names."""
    return Row(name, partial(peer, **attributes), arguments, attributes)


def at_random(each: Row) -> Row:
    return replace(each, random=True)


@lru_cache(maxsize=120)
def drawn(x: Input, transposed: bool, seed: int) -> Any:
    """In Tenon's memory, which has huge pages. A transposed input has its last two axes stored the
    other way round."""
    torch.manual_seed(seed)
    values = x.fill(x.shape)
    swap = transposed and values.ndim > 1
    stored = torch.from_dlpack(tenon.op("copy")(tenon.from_dlpack(values.mT if swap else values)))
    return stored.mT if swap else stored


def positive(shape: tuple[int, ...]) -> Any:
    return torch.rand(shape) + 0.5


def fractions(shape: tuple[int, ...]) -> Any:
    return torch.rand(shape) * 0.98 + 0.01


def flags(shape: tuple[int, ...]) -> Any:
    return torch.rand(shape) < 0.5


@lru_cache
def integers(low: int, high: int, dtype: Any = torch.int64) -> Fill:
    return lambda shape: torch.randint(low, high, shape, dtype=dtype)
