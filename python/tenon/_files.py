"""Tensors in files."""

from __future__ import annotations

import os
from collections.abc import Mapping

from tenon import _core, _ops
from tenon._core import Tensor
from tenon._dtypes import DTypeLike
from tenon._errors import ArgumentError
from tenon._exchange import ArrayLike, asarray, tensor_of
from tenon._registry import Path, encoded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = ["load", "load_metadata", "save"]

_LONE_NAME = "tensor"


def _character(text: str | None, what: str) -> bytes:
    if text is not None and not (isinstance(text, str) and len(text) == 1 and text.isascii()):
        raise ArgumentError(f"the {what} must be one ASCII character, not {text!r}")
    return (text or "\0").encode()


def _own(x: Tensor) -> Tensor:
    """A mapping ends the process if the file is cut short, as opening it to write does."""
    if x.device.backend == "cuda":
        return x
    return (
        _core.sparse_with_values(x, _own(_core.sparse_values(x))) if x.is_sparse else _ops.copy(x)
    )


def load(
    path: Path,
    name: str | None = None,
    *,
    dtype: DTypeLike = None,
    mmap: bool = False,
    delimiter: str | None = None,
    decimal_mark: str | None = None,
    skip_lines: int = 0,
) -> Any:
    """A file's tensor or, if its tensors have names, a dict of them; with `name`, that one.

    The extension gives the format. With `mmap`, tensors of a .safetensors file lie in a mapping of
    it, and it must not be written while they live. The last three are for tables.
    """
    marks = _character(delimiter, "delimiter"), _character(decimal_mark, "decimal mark")
    format, pairs, _ = _core.read_archive(encoded(path), True, name, dtype, *marks, skip_lines)
    is_mapped = format == "safetensors" and not mmap
    tensors = {key: asarray(_own(x) if is_mapped else x, dtype) for key, x in pairs}
    return tensors.popitem()[1] if name is not None or list(tensors) == [_LONE_NAME] else tensors


def load_metadata(path: Path) -> dict[str, str]:
    """The metadata of a .safetensors file."""
    return dict(_core.read_archive(encoded(path), False, None, None, b"\0", b"\0", 0)[2])


def save(
    path: Path | ArrayLike,
    tensors: ArrayLike | Mapping[str, ArrayLike],
    *,
    metadata: Mapping[str, str] | None = None,
    compress: bool = False,
) -> None:
    """Saves a tensor, or a dict of them, in the format of the path's extension.

    The file is replaced in one step, or left as it was. The path may also come second.
    """
    if isinstance(tensors, str | os.PathLike) and not isinstance(path, str | os.PathLike):
        path, tensors = tensors, path
    named = tensors if isinstance(tensors, Mapping) else {_LONE_NAME: tensors}
    pairs = tuple((name, tensor_of(x)) for name, x in named.items())
    _core.write_archive(encoded(path), pairs, tuple((metadata or {}).items()), compress)
