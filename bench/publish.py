"""Writes the results of runs into the manual: its tables, and the chart."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import chart
import targets
from measures import MEASURES
from report import Goal, Result, limit_of, merged, read_results
from workers import Failure

BEGIN, END = "<!-- scripts/bench --publish writes from here -->", "<!-- to here -->"
FAMILIES = {"pytorch": "PyTorch", "jax": "JAX", "ggml": "ggml"}
# For each measure's table: the headings of its figures, and of its goal.
COLUMNS = {
    "compile": ({"tenon_ms": "Tracing and compiling, ms"}, "Target"),
    "memory": ({"tenon_mb": "Peak memory, MB", "pytorch_mb": "PyTorch's"}, "Ratio"),
    "threads": ({"one_ms": "One thread, ms", "two_ms": "Two"}, "Gain"),
    "sharing": (
        {"alone_ms": "Alone, ms", "first_ms": "Beside another process", "second_ms": "The other"},
        "Share of full speed",
    ),
}


def plain(words: str) -> str:
    """Text that Markdown takes for nothing else."""
    return re.sub(r"([\\`*_<>\[\]|])", r"\\\1", " ".join(words.split()))


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def judged(goal: Goal | None) -> str:
    if not goal:
        return ""
    return f"{goal['value']:.2f}" if goal["met"] else f"**{goal['value']:.2f}**"


def table(headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(headings), *lines[1:]])


def fastest_ms(result: Result, family: str) -> float | None:
    ways = result["peers_ms"].items()
    return min((ms for way, ms in ways if way.startswith(family)), default=None)


def target_row(case: Result, twin: Result) -> list[str]:
    goals = [case["goals"]["ratio"], twin["goals"]["ratio"], twin["goals"]["twin_cost"]]
    return [
        f"`{case['case']}`",
        number(case["tenon_ms"]),
        *(number(fastest_ms(case, family)) for family in FAMILIES),
        f"{judged(goals[0])} ±{case['ratio_spread']:.0%}",
        f"{goals[0]['at_most']:g}",
        *map(judged, goals[1:]),
    ]


def other_row(case: Result, twin: Result | None) -> list[str]:
    def figure(side: str, milliseconds: float) -> str:
        memory = case.get("memory_mb", {}).get(side)
        return number(milliseconds) + (f" ({number(memory)} MB)" if memory else "")

    def ratio(result: Result | None) -> str:
        return f"{result['ratio']:#.2g}" if result and result["ratio"] else ""

    peer = case["fastest_peer"]
    theirs = [f"`{peer}`", figure(peer, case["peers_ms"][peer])] if peer else ["", ""]
    own = figure("tenon", case["tenon_ms"])
    return [f"`{case['case']}`", own, *theirs, ratio(case), ratio(twin)]


def measure_table(measure: str, results: list[Result]) -> str:
    figures, heading = COLUMNS[measure]

    def row(result: Result) -> list[str]:
        goal = next(iter(result["goals"].values()), None)
        verdict = f"{limit_of(goal)}: {'met' if goal['met'] else '**missed**'}" if goal else ""
        values = [number(result["figures"].get(name)) for name in figures]
        derived = [] if heading == "Target" else [judged(goal)]
        return [f"`{result['case']}`", *values, *derived, verdict]

    return table(
        list(dict.fromkeys(["Case", *figures.values(), heading, "Target"])), map(row, results)
    )


def paragraphs(results: list[Result], charted: list[tuple[Result, Result]]) -> Iterator[str]:
    facts = dict.fromkeys(fact for result in results for fact in result["setup"])
    yield f"Measured on {plain('; '.join(facts))}."
    for result in (result for result in results if result["measure"] == "ceilings"):
        peak, copy, read = map(number, result["figures"].values())
        yield f"At best those threads reach {peak} GFLOP/s, copy {copy} GB/s and read {read} GB/s."
    if charted:
        yield "![Each case's ratio, beside its target](performance.svg)"
        headings = ["Case", "Tenon, ms", *FAMILIES.values(), "Ratio", "Target", "Twin's ratio"]
        cost = f"Twin's cost (≤ {targets.TWIN_COST:g})"
        yield table([*headings, cost], (target_row(*row) for row in charted))
    for measure in COLUMNS:
        found = {result["case"]: result for result in results if result["measure"] == measure}
        if found:
            yield measure_table(measure, [found[c] for c in MEASURES[measure][1] if c in found])
    times = {result["case"]: result for result in results if result["measure"] == "time"}
    shown = [case["case"] for case, _ in charted]
    others = [name for name in times if not name.endswith("_odd") and name not in shown]
    if others:
        headings = ["Case", "Tenon, ms", "Fastest peer", "Its ms", "Ratio", "Twin's ratio"]
        yield table(headings, (other_row(times[name], times.get(f"{name}_odd")) for name in others))


def publish(files: list[Path], docs: Path) -> None:
    """Where files have a result of the same thing, the later file's counts."""
    results = merged(result for file in files for result in read_results(file))
    page = docs / "performance.md"
    before, found, rest = page.read_text().partition(BEGIN)
    if not found or END not in rest:
        raise Failure(f"{page} lacks the lines {BEGIN} and {END}")
    try:
        if not results or not all(result["setup"][0].startswith("cpu") for result in results):
            raise Failure("the manual's tables need results, and only from the cpu backend")
        times = {result["case"]: result for result in results if result["measure"] == "time"}
        charted = [
            (times[name], times[f"{name}_odd"])
            for name in targets.CPU_RATIOS
            if f"{name}_odd" in times and times[name]["ratio"]
        ]
        figures = "\n\n".join(paragraphs(results, charted))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise Failure(f"a result is incomplete: {error!r}") from None
    if charted:
        (docs / "performance.svg").write_text(chart.draw(charted))
    page.write_text(f"{before}{BEGIN}\n\n{figures}\n\n{END}{rest.partition(END)[2]}")
    print(f"Wrote {len(results)} results into {page}")
