"""Draws each case's ratio as a bar beside its target, in SVG that needs no other file."""

import math
from html import escape

from report import Result

WIDTH, LEFT, RIGHT, TOP, ROW, BAR = 760, 110, 720, 84, 34, 11
STEP = 0.25
# The chart brings its own ground, so that it reads on a page of either colour.
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.ground { fill: #fff } .title { font-size: 16px; font-weight: 600 } .value { font-size: 11px }
.case { fill: #0b62c4 } .twin { fill: #8dbcf0 }
.grid { stroke: #dde1e6 } .peer { stroke: #6e7781; stroke-dasharray: 4 3 }
.target { stroke: #c2410c; stroke-width: 2.5 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .ground { fill: #0d1117 } .case { fill: #58a6ff } .twin { fill: #2b5f9e }
  .grid { stroke: #30363d } .peer { stroke: #9198a1 } .target { stroke: #ffa657 }
}"""


def text(x: float, y: float, words: str, kind: str = "label", anchor: str = "start") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text class="{kind}" {place}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, kind: str) -> str:
    return f'<rect class="{kind}" x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height}"/>'


def upright(x: float, top: float, bottom: float, kind: str) -> str:
    return f'<line class="{kind}" x1="{x:.1f}" x2="{x:.1f}" y1="{top:.1f}" y2="{bottom:.1f}"/>'


def legend() -> list[str]:
    y = TOP - 24
    return [
        text(16, 28, "Tenon's time over the fastest peer's. Shorter is faster.", "title"),
        box(LEFT, y - 10, 22, BAR, "case"),
        text(LEFT + 28, y, "case"),
        box(LEFT + 90, y - 10, 22, BAR, "twin"),
        text(LEFT + 118, y, "its odd twin"),
        upright(LEFT + 225, y - 13, y + 4, "target"),
        text(LEFT + 234, y, "target"),
        upright(LEFT + 305, y - 13, y + 4, "peer"),
        text(LEFT + 314, y, "fastest peer"),
    ]


def draw(rows: list[tuple[Result, Result]]) -> str:
    """Each row is a case that has a target, and its twin."""
    longest = max(1.05, *(result["ratio"] for row in rows for result in row))
    step = STEP * math.ceil(longest / 2)
    steps = math.ceil(longest / step)
    scale, bottom = (RIGHT - LEFT) / (steps * step), TOP + ROW * len(rows)
    parts = [box(0, 0, WIDTH, bottom + 34, "ground"), *legend()]
    for ratio in (i * step for i in range(steps + 1)):
        parts.append(upright(LEFT + ratio * scale, TOP - 6, bottom, "grid"))
        parts.append(text(LEFT + ratio * scale, bottom + 18, f"{ratio:g}", anchor="middle"))
    parts.append(upright(LEFT + scale, TOP - 6, bottom, "peer"))
    for number, row in enumerate(rows):
        top, target = TOP + number * ROW, row[0]["goals"]["ratio"]["at_most"] * scale
        parts.append(text(LEFT - 10, top + BAR + 5, row[0]["case"], anchor="end"))
        for result, kind, y in zip(row, ("case", "twin"), (top, top + BAR + 1), strict=True):
            length = result["ratio"] * scale
            after = target if 0 <= target - length < 34 else length  # clear of the target's mark
            parts.append(box(LEFT, y, length, BAR, kind))
            parts.append(text(LEFT + after + 5, y + BAR - 2, f"{result['ratio']:.2f}", "value"))
        parts.append(upright(LEFT + target, top - 3, top + 2 * BAR + 4, "target"))
    size = f'width="{WIDTH}" height="{bottom + 34}" viewBox="0 0 {WIDTH} {bottom + 34}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img">',
            "<title>Tenon's time over the fastest peer's, for each case</title>",
            f"<style>{STYLE}\n</style>",
            *parts,
            "</svg>\n",
        ]
    )
