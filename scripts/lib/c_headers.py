"""Reads the public headers as a list of declarations, each with the comment that is its contract.

A comment covers the declaration below it, or the one whose line it ends. It also covers the next
ones, up to a blank line, if it counts them ("These three ...") or names them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

COUNTS = {"two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8, "nine": 9}
COMMENT = r"/\*(?:[^*]|\*(?!/))*\*/"
NOISE = re.compile(
    r"^(#ifndef TENON_\w+|#define TENON_\w+|#include .*|TN_(BEGIN|END)_DECLS|struct \w+;"
    r"|/\* (clang-format|NOLINT).*|#if.*|#else|#endif)\n",
    re.MULTILINE,
)


@dataclass
class Declaration:
    name: str
    code: str
    is_function: bool
    remark: str  # the comment that ends its last line
    has_contract: bool = False


@dataclass
class Entry:
    """A heading, a paragraph, or a comment with the declarations that it covers."""

    heading: str = ""
    text: str = ""
    declarations: list[Declaration] = field(default_factory=list)


def comment_text(comment: str) -> str:
    return re.sub(r"\n \*( |$)", "\n", comment[2:-2], flags=re.MULTILINE).strip()


def declaration_of(code: str) -> Declaration:
    ending = re.search(rf" +({COMMENT})$", code)
    bare = re.sub(COMMENT, "", code).strip()
    is_function = bare.startswith(("TN_API", "static inline"))
    patterns = [r"#define (\w+)", r"typedef [^{]*?\(\*(\w+)\)", r"enum \{\s*(\w+)", r".*\b(\w+);$"]
    found = (re.match(p, bare, re.DOTALL) for p in ([r".*?(\w+)\("] if is_function else patterns))
    name = next(match[1] for match in found if match)
    return Declaration(name, code, is_function, comment_text(ending[1]) if ending else "")


def covers(entry: Entry, declaration: Declaration) -> bool:
    counted = re.search(rf"\b[Tt]hese ({'|'.join(COUNTS)})\b", entry.text)
    room = COUNTS[counted[1]] if counted else 1 if entry.text else 0
    names = {earlier.name for earlier in entry.declarations}
    if declaration.name in names:  # the other side of an #ifdef
        return entry.declarations[0].has_contract
    return len(names) < room or bool(re.search(rf"\b{declaration.name}\b", entry.text))


def pieces(header: Path) -> Iterator[str]:
    """Whole comments and whole declarations, and "" for a blank line."""
    piece = ""
    for line in NOISE.sub("", header.read_text().replace("\n#ifndef", "\n\n#ifndef")).splitlines():
        piece += line + "\n"
        bare = re.sub(COMMENT, "", piece).strip()
        if piece.startswith("#define"):
            is_whole = not line.endswith("\\")
        else:
            is_closed = "/*" not in bare and bare.count("{") == bare.count("}")
            is_whole = is_closed and (not bare or bare.endswith((";", "}")))
        if is_whole:
            yield piece.strip()
            piece = ""


def entries(header: Path) -> Iterator[Entry]:
    """In order. The first is the comment that opens the file."""
    entry = Entry()
    for piece in [*pieces(header), ""]:
        if piece and not piece.startswith("/*"):
            declaration = declaration_of(piece)
            declaration.has_contract = bool(declaration.remark) or covers(entry, declaration)
            entry.declarations.append(declaration)
            continue
        if entry != Entry():
            yield entry
        entry = Entry(text=comment_text(piece))
        if titled := re.fullmatch(r"---- (.*?) ----\s*(.*)", entry.text, re.DOTALL):
            yield Entry(heading=titled[1], text=titled[2])
            entry = Entry()


def declarations(header: Path) -> Iterator[Declaration]:
    for entry in entries(header):
        yield from entry.declarations
