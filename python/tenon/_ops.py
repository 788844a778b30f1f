"""Each op of the registry, made at its first use. scripts/python-stubs writes _ops.pyi."""

from tenon._registry import find


def __getattr__(name: str) -> object:
    globals()[name] = found = find(name)
    return found
