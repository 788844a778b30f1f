"""Records the library's ABI with libabigail, or fails if it breaks the record.

Release builds have no debug information, and a struct's private fields are no part of the ABI. So
what libabigail reads is a probe, compiled from the public headers alone. It has a variable for each
function that the library exports, for each public type, and for the value of each constant.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from c_headers import Declaration, declarations

RECORD = "tests/plugins/abi_1/libtenon.abi"

# Only the library makes these, or else a plugin states their size. Any other keeps its size.
GROW_AT_THE_END = {
    *("tn_plugin", "tn_op_def", "tn_named_kernel", "tn_backend"),
    *("tn_op_call", "tn_inference", "tn_kernel_spec", "tn_launch", "tn_program", "tn_device_info"),
    *("tn_opcode_info", "tn_case_report", "tn_check_sides"),
}
# These count the values of their enums.
COUNTERS = {"TN_DTYPE_END", "TN_OPCODE_END"}
# These size nothing that crosses the ABI, and so may rise.
LIMITS = {"TN_MAX_THREADS", "TN_MAX_DIMENSIONS", "TN_MAX_GRAPH_PORTS", "TN_MAX_GRAPH_NODES"}
# A plugin defines this one.
NOT_THE_LIBRARYS = {"tn_plugin_entry"}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def probe_line(declaration: Declaration) -> str:
    name, code = declaration.name, declaration.code
    if code.startswith("TN_API"):
        return f"__typeof__({name}) *function_{name};"
    if code.startswith("typedef"):
        return f"{name} *type_{name};"
    if code.startswith("enum"):
        names = re.findall(r"\b(TN_\w+)(?: =|,| \})", re.sub(r"/\*.*?\*/", "", code, flags=re.S))
        return "\n".join(constant_line(name) for name in names)
    is_number = re.match(rf"#define {name} (\d|INT64|\(\d|\(TN_MAX)", code)
    return constant_line(name) if is_number and name not in LIMITS else ""


def constant_line(name: str) -> str:
    return f"enum value_of_{name} {{ {name}_ = {name} }} constant_{name};"


def public_declarations(include: Path) -> list[Declaration]:
    return [found for header in sorted(include.glob("tenon/*.h")) for found in declarations(header)]


def unmatched_symbols(include: Path, library: Path) -> Iterator[str]:
    functions = {d.name for d in public_declarations(include) if d.code.startswith("TN_API")}
    declared = functions - NOT_THE_LIBRARYS
    symbols = output_of("readelf", "--dyn-syms", "--wide", library)
    exported = set(re.findall(r"(?:GLOBAL|WEAK) +DEFAULT +\d+ (\w+)", symbols))
    yield from (f"{name} is declared but not exported" for name in sorted(declared - exported))
    yield from (f"{name} is exported but not declared" for name in sorted(exported - declared))


def describe(include: Path, soname: str, scratch: Path) -> str:
    """What abidw says of the probe."""
    lines = [f"#include <tenon/{header.name}>" for header in sorted(include.glob("tenon/*.h"))]
    lines += map(probe_line, public_declarations(include))
    (scratch / "probe.c").write_text("\n".join(lines) + "\n")
    flags = ["-std=c11", "-g", "-shared", "-fPIC", f"-I{include}", f"-Wl,-soname,{soname}"]
    subprocess.run(["cc", *flags, "probe.c", "-o", "probe.so"], check=True, cwd=scratch)
    left_out = ["architecture", "corpus-path", "comp-dir-path", "show-locs", "elf-needed"]
    options = [f"--no-{part}" for part in left_out]
    return output_of("abidw", *options, "--type-id-style", "hash", scratch / "probe.so")


def structs(corpus: Element) -> dict[str, Element]:
    return {s.attrib["name"]: s for s in corpus.iter("class-decl") if len(s)}


def fields(struct: Element) -> dict[str, Element]:
    return {member[0].attrib["name"]: member for member in struct.iter("data-member")}


def offset_of(member: Element) -> int:
    return int(member.attrib["layout-offset-in-bits"])


def hide_growth(old: Element, new: Element) -> None:
    """Takes out of two versions of a struct the room that the old one had to grow into."""
    if old.attrib["name"] in GROW_AT_THE_END:
        room = int(old.attrib["size-in-bits"])
        new.attrib["size-in-bits"] = str(min(room, int(new.attrib["size-in-bits"])))
    elif "reserved" in fields(old):
        room = offset_of(fields(old)["reserved"])
        old.remove(fields(old)["reserved"])
    else:
        return
    for name, member in fields(new).items():
        if name not in fields(old) and offset_of(member) >= room:
            new.remove(member)


def breaks(record: str, description: str, scratch: Path) -> str:
    """abidiff's report of every change but the additions that are allowed; "" if there is none."""
    old, new = ElementTree.fromstring(record), ElementTree.fromstring(description)
    old_structs, new_structs = structs(old), structs(new)
    for name in old_structs.keys() & new_structs.keys():
        hide_growth(old_structs[name], new_structs[name])
    frozen = {value.get("name") for value in old.iter("enumerator")} - COUNTERS
    for name, corpus in ("old", old), ("new", new):
        for enum in corpus.iter("enum-decl"):
            enum[:] = [part for part in enum if part.get("name") in frozen | {None}]
        ElementTree.ElementTree(corpus).write(scratch / name)
    command = ["abidiff", "--no-added-syms", "--harmless", "old", "new"]
    verdict = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
    return f"{verdict.stdout}{verdict.stderr}" if verdict.returncode else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "record"])
    parser.add_argument("library", type=Path)
    arguments = parser.parse_args()
    root = Path(__file__).resolve().parents[2]
    if faults := list(unmatched_symbols(root / "include", arguments.library)):
        sys.exit("\n".join(faults))
    soname = re.findall(r"soname: \[(.*)\]", output_of("readelf", "-d", arguments.library))[0]
    with tempfile.TemporaryDirectory() as scratch:
        description = describe(root / "include", soname, Path(scratch))
        if arguments.action == "record":
            (root / RECORD).write_text(description)
        elif report := breaks((root / RECORD).read_text(), description, Path(scratch)):
            sys.exit(f"{report}This breaks the ABI in {RECORD}. docs/abi.md says what may change.")


if __name__ == "__main__":
    main()
