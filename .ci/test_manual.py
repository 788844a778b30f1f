"""The manual's links lead somewhere, and the README leads to every page."""

import re
import subprocess
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def prose_of(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page: Path) -> list[tuple[Path, str]]:
    """The file and the anchor of each link within the project."""
    links = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", re.sub("`.*?`", "", prose_of(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


class Links(unittest.TestCase):
    def test_each_link_has_its_file_and_its_heading(self) -> None:
        broken = [
            f"{page.name}: {target.name}#{anchor}"
            for page in PAGES
            for target, anchor in links_of(page)
            if not target.exists() or (anchor and anchor not in anchors_of(target))
        ]
        self.assertEqual(broken, [])

    def test_the_readme_links_to_every_page(self) -> None:
        linked = {target for target, _ in links_of(ROOT / "README.md")}
        self.assertEqual(set(PAGES) - linked, {ROOT / "README.md"})

    def test_the_pages_that_the_source_names_exist(self) -> None:
        command = ["git", "grep", "-IohE", r"docs/[a-z-]+\.md"]
        named = subprocess.check_output(command, cwd=ROOT, text=True).split()
        self.assertEqual({name for name in named if not (ROOT / name).exists()}, set())
