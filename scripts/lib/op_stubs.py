"""Prints the type stubs of the built-in ops: python/tenon/_ops.pyi."""

from types import BuiltinFunctionType

import tenon
from tenon import _signatures
from tenon._signatures import Parameter, Signature

HEADER = '''"""scripts/python-stubs writes this file from the registry."""

# fmt: off
# ruff: noqa: E501
from collections.abc import Sequence
from typing import Any, Literal

from tenon._core import Tensor
from tenon._devices import DeviceLike
from tenon._dtypes import DTypeLike
from tenon._exchange import ArrayLike
'''

TYPES = {
    0: "ArrayLike",
    _signatures.INTEGER: "int",
    _signatures.BOOL: "bool",
    _signatures.DTYPE: "DTypeLike",
    _signatures.NUMBER: "float",
    _signatures.LIST: "int | Sequence[int]",
    _signatures.DEVICE: "DeviceLike",
    _signatures.TEXT: "str",
}

# A record does not say how many results its op has. These have none or several.
NOT_ONE_RESULT = (
    *("accumulate", "assign", "batch_normalize", "cache_store", "nonzero", "split", "top_k"),
    *("unique_all", "unique_counts", "unique_inverse", "unstack"),
)


def parameter_text(parameter: Parameter) -> str:
    kind = f"Literal{list(parameter.choices)}" if parameter.choices else TYPES[parameter.type]
    if parameter.default is None:
        return f"{parameter.name}: {kind}"
    takes_none = parameter.default == "None" or parameter.type == _signatures.LIST
    none = " | None" if takes_none and not kind.endswith("Like") else ""
    return f"{parameter.name}: {kind}{none} = {parameter.default}"


def stub(name: str, signature: Signature) -> str:
    parameters = [
        *map(parameter_text, signature.positional),
        "*operands: ArrayLike" if signature.variadic else "*",
        *map(parameter_text, signature.keywords),
        "out: Tensor | None = None",
    ]
    is_plain = name not in NOT_ONE_RESULT and not name.endswith(
        ("_backward", "_advance", "_update")
    )
    result = "Tensor" if is_plain else "Any"
    return f"def {name}({', '.join(parameters)}) -> {result}:\n    {signature.summary!r}"


def stubs() -> str:
    signatures = {name: _signatures.signature_of(name) for name in tenon.op_names()}
    built_in = {name: each for name, each in signatures.items() if each.origin is None}
    # For the others, the package has a function of its own in front of the op.
    public = [name for name in built_in if isinstance(getattr(tenon, name), BuiltinFunctionType)]
    exports = "__all__ = [\n" + "".join(f"    {name!r},\n" for name in public) + "]\n"
    return "\n".join([HEADER, exports, *map(stub, built_in, built_in.values())]) + "\n"


if __name__ == "__main__":
    print(stubs(), end="")
