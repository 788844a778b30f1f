"""The two checks of the public headers, on a small one: the ABI's record, and the contracts."""

import subprocess
import tempfile
import unittest
from pathlib import Path

from abi import breaks, describe, unmatched_symbols
from c_reference import page, without_contract

HEADER = """\
/* A small header. */

#define TN_API __attribute__((visibility("default"))) /* exports */

#define TN_MAX_RANK 16 /* a limit */

/* A kind. */
typedef enum tn_dtype { TN_BOOL, TN_INT8, TN_DTYPE_END } tn_dtype;

/* Flags. */
enum { TN_OP_VIEW = 1U << 1 };

/* It has room. */
typedef struct tn_options {
    char mark;
    long step, stop;
    long reserved[4];
} tn_options;

/* It grows at its end. */
typedef struct tn_backend {
    long size;
    int (*open)(const tn_options *options);
} tn_backend;

/* It stands in arrays. */
typedef struct tn_cut {
    long start;
} tn_cut;

/* These two take a * b. */
TN_API int tn_first(const tn_options *options, int count);
TN_API int tn_second(void);
"""

ADDITIONS = [
    ("tn_second(void);", "tn_second(void);\nTN_API int tn_third(void);"),
    ("long reserved[4];", "double added;\n    long reserved[3];"),
    ("long reserved[4];", "long added[4];"),
    ("options);\n}", "options);\n    int (*added)(void);\n}"),
    ("TN_INT8,", "TN_INT8, TN_INT4,"),
    ("1U << 1 }", "1U << 1, TN_OP_ADDED = 4 }"),
    ("int count", "int renamed"),
]

# The text, what replaces it, and a word of the report.
BREAKS = [
    ("TN_API int tn_second(void);", "", "tn_second"),
    ("int count", "long count", "tn_first"),
    ("int count", "int count, int more", "tn_first"),
    ("int tn_second", "float tn_second", "tn_second"),
    ("TN_MAX_RANK 16", "TN_MAX_RANK 32", "TN_MAX_RANK"),
    ("1U << 1", "1U << 2", "TN_OP_VIEW"),
    ("TN_BOOL, TN_INT8", "TN_BOOL, TN_INT4, TN_INT8", "TN_INT8"),
    ("step, stop", "stop, step", "step"),
    ("step, stop", "step, end", "stop"),
    ("long step, stop", "double step, stop", "step"),
    ("char mark;", "char mark, in_the_padding;", "in_the_padding"),
    ("long reserved[4];", "long added;\n    long reserved[4];", "tn_options"),
    ("long size;", "long size, added;", "open"),
    ("(const tn_options *options);\n}", "(void);\n    int added;\n}", "open"),
    ("long start;", "long start, added;", "tn_cut"),
]


class Headers(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.root = Path(scratch.name)
        (self.root / "include/tenon").mkdir(parents=True)
        (self.root / "docs").mkdir()
        (self.root / "docs/ops.md").write_text("| `abs` | \\|x\\| | 1 | | numbers | own |\n")

    def write(self, text: str = "", replacement: str = "") -> None:
        self.assertIn(text, HEADER)
        (self.root / "include/tenon/small.h").write_text(HEADER.replace(text, replacement, 1))

    def abi(self, text: str = "", replacement: str = "", soname: str = "libsmall.so.0") -> str:
        self.write(text, replacement)
        return describe(self.root / "include", soname, self.root)

    def test_a_compatible_addition_passes(self) -> None:
        record = self.abi()
        for change in ADDITIONS:
            with self.subTest(change):
                self.assertEqual(breaks(record, self.abi(*change), self.root), "")

    def test_a_break_is_reported_by_name(self) -> None:
        record = self.abi()
        for text, replacement, word in BREAKS:
            with self.subTest(replacement):
                self.assertIn(word, breaks(record, self.abi(text, replacement), self.root))
        self.assertIn("SONAME", breaks(record, self.abi(soname="libsmall.so.1"), self.root))

    def test_a_library_exports_just_what_is_declared(self) -> None:
        self.write()
        library = self.root / "small.so"
        source = "void tn_first(void) {} void tn_private(void) {}"
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", str(library)]
        subprocess.run(command, input=source, text=True, check=True)
        self.assertEqual(
            list(unmatched_symbols(self.root / "include", library)),
            ["tn_second is declared but not exported", "tn_private is exported but not declared"],
        )

    def test_a_declaration_needs_a_contract(self) -> None:
        for text, replacement, bare in [
            ("", "", []),
            (*ADDITIONS[0], ["tn_third"]),
            ("/* It has room. */\n", "", ["tn_options"]),
            (" /* a limit */", "", ["TN_MAX_RANK"]),
            ("These two take", "It takes", ["tn_second"]),
            ("These two take", "It and tn_second take", []),
        ]:
            self.write(text, replacement)
            self.assertEqual([line.split()[1] for line in without_contract(self.root)], bare)

    def test_the_page_has_the_comments_as_text_and_an_ops_summary(self) -> None:
        self.write("tn_second(void);", "tn_second(void);\nTN_API int tn_abs(int x);")
        self.assertIn("These two take a \\* b.\n\n```c\nint tn_first(", page(self.root))
        self.assertIn("int tn_abs(int x); /* |x| */", page(self.root))
