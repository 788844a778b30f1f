"""Checks that each folder of core/ includes only those below it, and that clients include none."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

FLOORS = {
    "base": 0,
    "device": 1,
    "tensor": 2,
    "dispatch": 3,
    "ops": 4,
    "autograd": 5,
    "graph": 6,
    "sparse": 6,
    "io": 7,
    "nn": 8,
    "check": 8,
    "live": 9,
    "startup.c": 10,
}
CLIENTS = ["include", "backends", "plugins", "tools", "examples", "bench", "python"]
SUFFIXES = {".c", ".h", ".inc", ".def", ".cpp", ".hpp", ".cu", ".cuh"}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def sources(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in SUFFIXES)


def core_includes(root: Path, source: Path) -> Iterator[Path]:
    """The files of core/ that `source` includes, however it spells them, relative to core/."""
    core = root / "core"
    for name in INCLUDE.findall(source.read_text()):
        found = (path for base in (source.parent, core, root) if (path := base / name).is_file())
        header = next(found, root).resolve()
        if header.is_relative_to(core):
            yield header.relative_to(core)


def violations(root: Path) -> Iterator[str]:
    for source in sources(root / "core"):
        name = source.relative_to(root)
        own = name.parts[1]
        if own not in FLOORS:
            yield f"{name} is on no floor: add its folder to FLOORS"
            continue
        for header in core_includes(root, source):
            other = header.parts[0]
            if other != own and FLOORS.get(other, FLOORS[own]) >= FLOORS[own]:
                yield f"{name} includes {header}, which is not on a floor below {own}"
    for client in CLIENTS:
        for source in sources(root / client):
            for header in core_includes(root, source):
                yield f"{source.relative_to(root)} includes core/{header}, which is not public"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(__file__).resolve().parents[1])) or None)
