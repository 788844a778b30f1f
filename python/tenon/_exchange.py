"""Tensors from other libraries' arrays and from Python's lists, and back."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Sequence
from itertools import chain

from tenon import _core, _dtypes, _ops
from tenon._core import Tensor
from tenon._devices import Device, DeviceLike, selected_device
from tenon._dtypes import BY_NAME, FLOATING, SIGNED, UNSIGNED, DType, DTypeLike, dtype_from
from tenon._errors import (
    ArgumentError,
    ArgumentTypeError,
    DTypeError,
    RangeError,
    ShapeError,
    SharingError,
    adopted,
)
from tenon._extent import Extent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeAlias

__all__ = ["asarray", "astype", "from_dlpack"]

ArrayLike: TypeAlias = "Any"  # a tensor, a number, another library's array, or nested lists

MAX_RANK = 16
_DLPACK_CPU, _DLPACK_CUDA, _DLPACK_CUDA_HOST, _DLPACK_OTHER = 1, 2, 3, 12
_FAMILIES = {
    **dict.fromkeys("bhilqn", "int"),
    **dict.fromkeys("BHILQN", "uint"),
    **dict.fromkeys("efd", "float"),
}
_INTEGER_CODES = {1: "b", 2: "h", 4: "i", 8: "q"}


def _must_copy(copy: bool | None, reason: str) -> None:
    if copy is not None and not copy:
        raise SharingError(f"copy=False, but {reason}")


# ---- In ----


def _from_buffer(view: memoryview, copy: bool | None) -> Tensor:
    code = view.format.lstrip("@=<>!")
    dtype = BY_NAME.get("bool" if code == "?" else f"{_FAMILIES.get(code)}{8 * view.itemsize}")
    if dtype is None:
        what = "complex dtype" if code.startswith("Z") else f"dtype of format {view.format!r}"
        raise DTypeError(f"Tenon has no {what}")
    foreign = ">!" if sys.byteorder == "little" else "<"
    swapped = view.format[0] in foreign and view.itemsize > 1
    # NumPy's scalars are read-only, and nobody expects that of a tensor made from one.
    scalar = view.ndim == 0 and view.readonly and copy is None
    shared = None if swapped or scalar else _core.borrow(view, dtype, copy is None or copy)
    if shared is not None:
        return shared
    _must_copy(copy, "its byte order or its strides are not those of any tensor")
    data = array(_INTEGER_CODES[view.itemsize], view.tobytes())
    if swapped:
        data.byteswap()
    return _core.from_bytes(data.tobytes(), view.shape or (), dtype)


def _from_producer(source: Any, copy: bool | None) -> Tensor:
    capsule = source
    if hasattr(source, "__dlpack__"):
        try:
            try:
                capsule = source.__dlpack__(max_version=(1, 0))
            except TypeError:  # it is from before version 1
                capsule = source.__dlpack__()
        except BufferError as error:
            raise SharingError(f"the {type(source).__name__} cannot be shared: {error}") from error
    return _core.from_capsule(capsule, copy is None or copy)


def _from_array(source: Any, copy: bool | None) -> Tensor | None:
    """Over the source's memory if that can be. None if the source is no array."""
    if isinstance(source, list | tuple | int | float | str | type):
        return None
    try:
        view = memoryview(source)
    except (TypeError, ValueError, BufferError):
        pass
    else:
        return _from_buffer(view, copy)
    if hasattr(source, "__array_interface__") and hasattr(source, "dtype"):
        dtype = dtype_from(source.dtype)  # of those that have no buffer, only bfloat16 is known
        _must_copy(copy, f"its array cannot share {dtype.name}")
        return _core.from_bytes(source.tobytes(), source.shape, dtype)
    if hasattr(source, "__dlpack__"):
        return _from_producer(source, copy)
    if hasattr(source, "__array__"):
        try:
            view = memoryview(source.__array__())
        except (TypeError, ValueError) as error:
            raise DTypeError(f"Tenon has no dtype for this {type(source).__name__}") from error
        return _from_buffer(view, copy)
    return None


def _is_list(kind: type) -> bool:
    return issubclass(kind, Sequence) and not issubclass(kind, str | bytes | bytearray)


def _flattened(source: object) -> tuple[list[int], list[Any], set[type]]:
    """The shape of nested lists, what lies at their bottom, and its types."""
    shape: list[int] = []
    items: list[Any] = [source]
    while (kinds := set(map(type, items))) and all(map(_is_list, kinds)):
        lengths = set(map(len, items))
        if len(lengths) > 1:
            raise ShapeError(f"the lists on axis {len(shape)} differ in length: {sorted(lengths)}")
        if len(shape) == MAX_RANK or any(item is source for item in items[:1] if shape):
            raise ShapeError(f"the lists are nested more than {MAX_RANK} deep")
        shape += lengths
        items = list(chain.from_iterable(items))
    return shape, items, kinds


def _from_numbers(items: list[Any], shape: list[int], dtype: DType) -> Tensor:
    try:
        if dtype.kind == FLOATING:
            doubles = _core.from_bytes(array("d", items).tobytes(), shape, _dtypes.float64)
            return _ops.astype(doubles, dtype)
        if dtype is _dtypes.bool:
            return _core.from_bytes(bytes(map(bool, items)), shape, dtype)
        code = _INTEGER_CODES[dtype.itemsize]
        data = array(code if dtype.kind == SIGNED else code.upper(), map(int, items))
    except OverflowError:
        raise RangeError(f"a number is out of the range of {dtype.name}") from None
    except ValueError as error:
        raise adopted(error) from None
    return _core.from_bytes(data.tobytes(), shape, dtype)


def _from_lists(source: object, dtype: DType | None) -> Tensor:
    shape, items, kinds = _flattened(source)
    if all(issubclass(kind, int | float) for kind in kinds):
        if dtype is None and any(issubclass(kind, float) for kind in kinds):
            exact = all(kind is not float for kind in kinds)  # NumPy's float64 is a float
            dtype = _dtypes.float64 if exact else _dtypes.float32
        elif dtype is None:
            dtype = _dtypes.bool if kinds == {bool} else _dtypes.int64 if kinds else _dtypes.float32
        return _from_numbers(items, shape, dtype)
    if not shape:
        if isinstance(source, Extent):
            return _ops.add(source, 0)
        if isinstance(source, complex):
            raise DTypeError("Tenon has no complex dtype")
        raise ArgumentTypeError(f"a tensor cannot be made of {type(source).__name__}")
    if any(map(_is_list, kinds)) and any(issubclass(kind, int | float) for kind in kinds):
        raise ShapeError(f"axis {len(shape) - 1} has both numbers and lists")
    from tenon._manipulation import stack

    joined = stack([asarray(item, dtype=dtype) for item in items])
    return _ops.reshape(joined, (*shape, *joined.shape[1:]))


def _converted(x: Tensor, dtype: DType | None, device: DeviceLike, copy: bool | None) -> Tensor:
    result = x
    if device is not None and (device is not x.device and Device(device) is not x.device):
        _must_copy(copy, f"the data is on {x.device}, and not on {device}")
        result = _ops.to(result, device)
    if dtype is not None and dtype is not x.dtype:
        _must_copy(copy, f"the data is {x.dtype.name}, and not {dtype.name}")
        result = _ops.astype(result, dtype)
    return _ops.copy(x) if copy and result is x else result


def asarray(
    obj: ArrayLike,
    /,
    dtype: DTypeLike = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
) -> Tensor:
    """A tensor from a number, nested lists, or any library's array, whose memory it shares if it
    can. Data from the host goes to the selected device. Python's floats give float32."""
    wanted = None if dtype is None else dtype_from(dtype)
    if isinstance(obj, Tensor):
        return _converted(obj, wanted, device, copy)
    x = _from_array(obj, copy)
    if x is None:
        _must_copy(copy, "numbers and lists have no memory to share")
        return _converted(_from_lists(obj, wanted), wanted, device, None)
    if device is None and x.device.backend == "cpu":
        device = selected_device()
    return _converted(x, wanted, device, copy)


def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> Tensor:
    """A tensor over the memory of another library's array, on the device where that is."""
    shared = _ops.detach(x) if isinstance(x, Tensor) else _from_producer(x, copy)
    return _converted(shared, None, device, copy)


def astype(
    x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike = None
) -> Tensor:
    """The values in another dtype. Float to integer truncates, saturates, and turns NaN into 0."""
    return _converted(tensor_of(x), dtype_from(dtype), device, True if copy else None)


def tensor_of(value: ArrayLike) -> Tensor:
    return value if isinstance(value, Tensor) else asarray(value)


def operand(value: object, like: Tensor | None) -> Tensor | None:
    """An op's input beside `like`, from what is neither a tensor nor one of C's scalars."""
    device, dtype = (None, None) if like is None else (like.device, like.dtype)
    if isinstance(value, int) and not isinstance(value, bool):
        holds = dtype is not None and (dtype.kind == FLOATING or dtype is _dtypes.uint64)
        return asarray(value, dtype if holds else None, device=device)
    if isinstance(value, bool | list | tuple | range):
        x = asarray(value, device=device)
        rounded = x.dtype is _dtypes.float32 and dtype is _dtypes.float64
        return asarray(value, dtype, device=device) if rounded else x
    shared = _from_array(value, None)
    return None if shared is None else _converted(shared, None, device or selected_device(), None)


# ---- Out ----


def to_list(x: Tensor) -> Any:
    """The elements, as nested lists of Python's numbers."""
    kind = x.dtype.kind
    dtype, code = {
        FLOATING: (_dtypes.float64, "d"),
        UNSIGNED: (_dtypes.uint64, "Q"),
    }.get(kind, (_dtypes.int64, "q"))
    items: list[Any] = array(code, _core.to_bytes(x, dtype)).tolist()
    if kind == _dtypes.BOOL:
        items = list(map(bool, items))
    counts = [1]
    for size in x.shape:
        counts.append(counts[-1] * size)
    for size, count in zip(reversed(x.shape), reversed(counts[:-1]), strict=True):
        items = [items[i * size : (i + 1) * size] for i in range(count)]
    return items[0]


def _on_host(x: Tensor, copy: bool | None) -> Tensor:
    if dlpack_device(x)[0] in (_DLPACK_CPU, _DLPACK_CUDA_HOST):
        return x
    _must_copy(copy, f"the tensor is on {x.device}")
    return _ops.to(_ops.detach(x), "cpu,ref")


def to_numpy(x: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    """A NumPy array, which shares the tensor's memory if that is the host's."""
    import numpy

    if x.dtype is _dtypes.bfloat16:
        raise DTypeError("NumPy has no bfloat16; cast the tensor with astype(tenon.float32)")
    shared = numpy.asarray(memoryview(_on_host(x, copy)))
    return numpy.array(shared, dtype) if copy else numpy.asarray(shared, dtype)


def dlpack_device(x: Tensor) -> tuple[int, int]:
    return _core.dlpack_device(x) or (_DLPACK_OTHER, x.device.index)


def to_dlpack(
    x: Tensor,
    /,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A DLPack capsule."""
    if stream is not None and (not isinstance(stream, int) or stream < -1):
        raise ArgumentError(f"the stream must be None, -1 or a stream's number, not {stream!r}")
    shared = x
    if dl_device is not None and tuple(dl_device) != dlpack_device(x):
        if dl_device[0] not in (_DLPACK_CPU, _DLPACK_CUDA):
            raise SharingError(f"no backend computes on DLPack's device type {dl_device[0]}")
        _must_copy(copy, f"the tensor is on {x.device}")
        place = "cpu,ref" if dl_device[0] == _DLPACK_CPU else f"cuda:{dl_device[1]}"
        shared = _ops.to(_ops.detach(x), place)
    if copy and _core.buffer_of(shared) == _core.buffer_of(x):
        shared = _ops.copy(_ops.detach(shared))
    versioned = max_version is not None and max_version[0] >= 1
    return _core.to_capsule(shared, max(stream or 0, 0), versioned, shared is not x)
