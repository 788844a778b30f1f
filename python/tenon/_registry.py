"""The registry's ops as functions, and plugins."""

from __future__ import annotations

import os
from collections.abc import Callable

from tenon import _core
from tenon._errors import ArgumentTypeError, Error
from tenon._signatures import MAX_INPUTS, signature_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeAlias

__all__ = ["load_plugin", "op", "op_names"]

Path: TypeAlias = "str | bytes | os.PathLike[str] | os.PathLike[bytes]"

_functions: dict[str, Callable[..., Any]] = {}


def encoded(path: Path) -> bytes:
    try:
        return os.fsencode(path)
    except TypeError:
        raise ArgumentTypeError(f"a path is needed, not {type(path).__name__}") from None


def _bind(name: str) -> Callable[..., Any]:
    signature = signature_of(name)
    doc = f"{name.rpartition('.')[2]}({signature.text()})\n--\n\n{signature.summary}"
    parameters = sorted(signature.positional + signature.keywords, key=lambda each: each.slot)
    for each in parameters:
        if each.choices:
            doc += f"\n\n`{each.name}` is one of {', '.join(map(repr, each.choices))}."
    if signature.origin:
        doc += f"\n\nFrom the plugin {signature.origin}."
    inputs = tuple(each.name for each in parameters if each.slot < MAX_INPUTS)
    attributes = tuple(each.name for each in parameters if each.slot >= MAX_INPUTS)
    order = [each.slot for each in signature.positional]
    order += range(MAX_INPUTS) if signature.variadic else ()
    generator = inputs.index("generator") if "generator" in inputs else -1
    return _core.bind_op(name, doc, inputs, attributes, bytes(order), generator)


def op(name: str) -> Callable[..., Any]:
    """The op of that name in the registry, such as "acme.swiglu", exactly as its record has it."""
    if not isinstance(name, str) or name not in _functions:
        _functions[name] = _bind(name)
    return _functions[name]


def op_names() -> list[str]:
    """Every op of the registry, in order."""
    return _core.op_names()


def load_plugin(path: Path) -> None:
    """Loads one plugin file. Its op "acme.swiglu" is then `tenon.acme.swiglu`."""
    _core.load_plugin(encoded(path))


class Prefix:
    """The ops whose names start with one prefix."""

    def __init__(self, prefix: str) -> None:
        self.__prefix = prefix

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = self.__dict__[name] = find(self.__prefix + name)
        return found

    def __dir__(self) -> list[str]:
        names = (name for name in op_names() if name.startswith(self.__prefix))
        return sorted({name.removeprefix(self.__prefix).partition(".")[0] for name in names})

    def __repr__(self) -> str:
        return f"<tenon.{self.__prefix[:-1]}: {', '.join(dir(self))}>"


def find(name: str) -> Callable[..., Any] | Prefix:
    """What `tenon.NAME` is, for an op or a plugin's prefix."""
    cause = ""
    if not name.startswith("_"):
        try:
            return op(name)
        except Error as error:
            cause = f": {error}"
        if any(each.startswith(f"{name}.") for each in op_names()):
            return Prefix(f"{name}.")
    raise AttributeError(f"module 'tenon' has no attribute {name!r}{cause}")
