"""Choosing and inspecting devices."""

from __future__ import annotations

from tenon import _core
from tenon._errors import ArgumentTypeError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeAlias

__all__ = [
    "Device",
    "devices",
    "select_backend",
    "selected_device",
    "set_thread_count",
    "synchronize",
    "thread_count",
]


class Device:
    """A device, from any form of TENON_BACKEND, such as "cuda" or "cuda:1,cpu"."""

    __module__ = "tenon"
    name: str
    description: str
    is_emulated: bool

    def __new__(cls, choice: DeviceLike = None) -> Device:
        name, description, is_emulated = _core.describe_device(choice)
        self = super().__new__(cls)
        self.name, self.description, self.is_emulated = name, description, is_emulated
        return _known.setdefault(name, self)

    @property
    def backend(self) -> str:
        return self.name.partition(":")[0]

    @property
    def index(self) -> int:
        return int(self.name.partition(":")[2])

    def memory_stats(self) -> dict[str, int]:
        """The bytes in use, pooled and at the peak, and the count of allocations."""
        return _core.device_stats(self)

    def trim(self) -> None:
        """Gives the pool's unused buffers back."""
        _core.trim(self)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"tenon.Device({self.name!r})"

    def __reduce__(self) -> tuple[type[Device], tuple[str]]:
        return Device, (self.name,)


DeviceLike: TypeAlias = "Device | str | None"

_known: dict[str, Device] = {}
_selected: Device | None = None


def device_named(name: str) -> Device:
    return _known.get(name) or Device(name)


def device_choice(device: object) -> str:
    if not isinstance(device, Device | str) or "\0" in str(device):
        raise ArgumentTypeError(f"a device is a name such as 'cpu', or a Device; not {device!r}")
    return str(device)


def selected_device() -> Device:
    """Where new tensors go."""
    global _selected
    _selected = _selected or Device()
    return _selected


def select_backend(choice: Device | str) -> None:
    """Selects where new tensors go, for all threads, in place of TENON_BACKEND."""
    global _selected
    _core.select_backend(device_choice(choice))
    _selected = Device()


def devices() -> tuple[Device, ...]:
    """Opens every device that this machine can use."""
    return tuple(Device(f"{name}:{i}") for name, count in _core.backends() for i in range(count))


def synchronize(device: DeviceLike = None) -> None:
    """Waits for a device's work, and raises any failure that it met, such as a bad index."""
    _core.synchronize(device)


def thread_count() -> int:
    """The threads that share an op on the CPU."""
    return _core.thread_count()


def set_thread_count(count: int) -> None:
    """Sets that number in place of TENON_THREADS; 0 brings back the default."""
    _core.set_thread_count(count)
