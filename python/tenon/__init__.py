"""Tensors and autograd, on devices that are plugins.

This is an Array API namespace. Every other op of the registry is here too, under its own name.
"""

from tenon import _core, _methods, _ops
from tenon._autograd import *
from tenon._core import Tensor as Tensor
from tenon._creation import *
from tenon._devices import *
from tenon._dtypes import *
from tenon._errors import *
from tenon._exchange import *
from tenon._files import *
from tenon._indexing import *
from tenon._manipulation import *
from tenon._network import *
from tenon._random import *
from tenon._reductions import *
from tenon._registry import *
from tenon._sparse import *
from tenon._standard import *

__version__ = _core.version
__array_api_version__ = _methods.API_VERSIONS[-1]

_methods.add_methods()

# To import `typing` takes longer than all of the above, so those modules leave it to type checkers.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from tenon import optim as optim
    from tenon import testing as testing
    from tenon._compile import *
    from tenon._ops import *
else:
    _MODULES = ("optim", "testing")
    _GRAPH_NAMES = ("Compiled", "Graph", "compile", "load_graph")

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return [each for each in __dir__() if not each.startswith("_")]
        if name in _MODULES:
            return __import__(f"tenon.{name}", fromlist=[name])
        home = __import__("tenon._compile", fromlist=[name]) if name in _GRAPH_NAMES else _ops
        globals()[name] = found = getattr(home, name)
        return found

    def __dir__() -> list[str]:
        ops = (name.partition(".")[0] for name in _core.op_names())
        return sorted({*globals(), *ops, *_MODULES, *_GRAPH_NAMES} - {"TYPE_CHECKING"})
