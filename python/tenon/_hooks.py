"""What the extension calls back, by name."""

from tenon._devices import device_choice, device_named
from tenon._dtypes import dtype_from
from tenon._errors import adopted, error_for, error_named
from tenon._exchange import operand
from tenon._extent import Extent
from tenon._indexing import get_item, set_item
from tenon._random import generator_for

__all__ = [
    "Extent",
    "adopted",
    "device_choice",
    "device_named",
    "dtype_from",
    "error_for",
    "error_named",
    "generator_for",
    "get_item",
    "operand",
    "set_item",
]
