"""Tenon's exceptions. Each is also the built-in one that NumPy would raise."""

__all__ = [
    "ArgumentError",
    "ArgumentTypeError",
    "AutogradError",
    "BoundsError",
    "CheckError",
    "DTypeError",
    "DeviceError",
    "Error",
    "FileError",
    "OutOfMemoryError",
    "PluginError",
    "RangeError",
    "ShapeError",
    "SharingError",
    "UnsupportedError",
]


class Error(Exception):
    """Any failure of Tenon's."""


class ArgumentError(Error, ValueError):
    """A value that the call cannot take."""


class ArgumentTypeError(Error, TypeError):
    """An argument that is of the wrong type, missing or unknown."""


class RangeError(Error, OverflowError, ValueError):
    """An integer that its dtype cannot hold."""


class ShapeError(Error, ValueError):
    """Shapes that do not go together."""


class DTypeError(Error, TypeError):
    """A dtype that the call cannot take."""


class BoundsError(Error, IndexError, ValueError):
    """An index or an axis out of range."""


class OutOfMemoryError(Error, MemoryError):
    """The host or a device has no room."""


class DeviceError(Error, ValueError, RuntimeError):
    """No such device, operands on two devices, or a fault in one."""


class PluginError(Error, RuntimeError):
    """A plugin that cannot be loaded, or that broke a rule."""


class AutogradError(Error, RuntimeError):
    """A gradient that cannot be had, or a write that would lose one."""


class CheckError(Error, AssertionError):
    """The checker found a wrong result."""


class FileError(Error, OSError, ValueError):
    """A file that cannot be read or written, or whose contents are wrong."""


class UnsupportedError(Error, NotImplementedError):
    """Something that the op, the device or a trace cannot do."""


class SharingError(Error, BufferError, ValueError):
    """Memory that cannot be shared as asked."""


for _name in __all__:
    globals()[_name].__module__ = "tenon"

# In the order of tn_status.
_BY_STATUS = (
    Error,
    ArgumentError,
    ShapeError,
    DTypeError,
    BoundsError,
    OutOfMemoryError,
    DeviceError,
    PluginError,
    AutogradError,
    CheckError,
    FileError,
    UnsupportedError,
)

# The library's advice names C functions.
_PYTHON_FORMS = {
    " tn_parameter": " requires_grad_()",
    " tn_backward_with": " backward(gradient)",
    " tn_backward": " backward()",
    " tn_release_saved": " an earlier backward(); give that one retain_graph=True",
    " tn_plugin_load": " tenon.load_plugin",
    "; set may_copy": "; allow a copy",
    "(tn_slice_update, tn_move, tn_add)": "(tenon.slice_update, tenon.where, x + y)",
    **{
        f" tn_{name}": f" tenon.{name}"
        for name in ("astype", "copy", "grad", "sparse_values", "to")
    },
}


def _for_python(message: str) -> str:
    for in_c, in_python in _PYTHON_FORMS.items():
        message = message.replace(in_c, in_python)
    return message


def error_for(status: int, message: str) -> Error:
    return (_BY_STATUS[status] if 0 <= status < len(_BY_STATUS) else Error)(_for_python(message))


def error_named(name: str, message: str) -> Error:
    kind: type[Error] = globals()[name]
    return kind(_for_python(message))


def adopted(error: BaseException, context: str | None = None) -> BaseException:
    """`error` as one of Tenon's, if it is one that a bad argument gives."""
    kinds: dict[type, type[Error]] = {
        TypeError: ArgumentTypeError,
        ValueError: ArgumentError,
        UnicodeEncodeError: ArgumentError,
        OverflowError: RangeError,
    }
    kind = type(error) if isinstance(error, Error) else kinds.get(type(error))
    return kind(f"{context}: {error}" if context else str(error)) if kind else error
