"""Writes docs/c-api.md from the public headers. It fails if a declaration has no contract."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from c_headers import Declaration, Entry, declarations, entries

INTRODUCTION = """\
# C API

`scripts/c-reference` writes this page from the headers in `include/tenon/`. Start with
[the rules of `tenon.h`](#tenonh), which hold for every call. [Ops](ops.md) has each op's dtypes.
"""


def op_summaries(root: Path) -> dict[str, str]:
    """By function, the summary in its op's record, which is enough of a contract for tn_exp."""
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \| \d", (root / "docs/ops.md").read_text(), re.M)
    return {f"tn_{op}": re.sub(r"\\(.)", r"\1", summary) for op, summary in rows}


def headers_in_order(root: Path) -> list[Path]:
    """The two that gather the others come first."""
    first = {"tenon.h": 0, "author.h": 1}
    return sorted(root.glob("include/tenon/*.h"), key=lambda h: (first.get(h.name, 2), h.name))


def escaped(text: str) -> str:
    """Markdown for a comment's words. Its `code` stays, and C names and headers become code."""
    parts = re.split(r"(`[^`]*`|<tenon/\w+\.h>|\b(?:tn|TN|TENON)_\w+)", text)
    return "".join(
        f"`{part.strip('`')}`"
        if i % 2
        else re.sub(r"([*_<\[\\]|^[-+>#])", r"\\\1", part, flags=re.M)
        for i, part in enumerate(parts)
    )


def prose(text: str) -> Iterator[str]:
    for paragraph in filter(None, text.split("\n\n")):
        yield f"```text\n{paragraph}\n```\n" if paragraph[0] == " " else escaped(paragraph) + "\n"


def code_of(declaration: Declaration, summaries: dict[str, str]) -> str:
    code = declaration.code
    if code.startswith("TN_API "):
        code = code.removeprefix("TN_API ").replace("\n" + " " * len("TN_API "), "\n")
    return code if declaration.has_contract else f"{code} /* {summaries[declaration.name]} */"


def blocks_of(entry: Entry, summaries: dict[str, str]) -> Iterator[str]:
    if entry.heading:
        title, _, rest = entry.heading.partition(". ")
        yield f"### {escaped(title.removesuffix('.'))}\n"
        yield from prose(rest)
    yield from prose(entry.text)
    if entry.declarations:
        yield "\n".join(["```c", *(code_of(d, summaries) for d in entry.declarations), "```\n"])


def page(root: Path) -> str:
    summaries = op_summaries(root)
    contents, sections = ["| Header | Holds |", "|---|---|"], []
    for header in headers_in_order(root):
        found = list(entries(header))
        job = re.split(r"(?<=\.)\s", found[0].text)[0].replace("\n", " ")
        contents.append(f"| [`{header.name}`](#{header.stem}h) | {escaped(job)} |")
        sections.append(f"## {header.name}\n")
        sections += [block for entry in found for block in blocks_of(entry, summaries)]
    return "\n".join([INTRODUCTION, "\n".join(contents) + "\n", *sections])


def without_contract(root: Path) -> Iterator[str]:
    summaries = op_summaries(root)
    for header in headers_in_order(root):
        for found in declarations(header):
            if not found.has_contract and not (found.is_function and found.name in summaries):
                yield f"{header.relative_to(root)}: {found.name} has no comment with its contract"


def main() -> None:
    parser = argparse.ArgumentParser(prog="c-reference", description=__doc__)
    parser.add_argument("--check", action="store_true", help="only fail if the page is out of date")
    check = parser.parse_args().check
    root = Path(__file__).resolve().parents[2]
    if faults := list(without_contract(root)):
        sys.exit("\n".join(faults))
    path = root / "docs/c-api.md"
    if not check:
        path.write_text(page(root))
    elif path.read_text() != page(root):
        sys.exit("docs/c-api.md is out of date: run scripts/c-reference")


if __name__ == "__main__":
    main()
