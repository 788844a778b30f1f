"""A result, which is an entry of the JSON list, and its line of text."""

import json
from collections.abc import Iterable
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from workers import Failure, Rounds, quotients

Result = dict[str, Any]
Goal = dict[str, Any]

HEADER = f"{'case':<22}{'Tenon, ms':>14}{'ratio':>12}  [goals]  peers, ms"


def at_most(value: float, limit: float) -> Goal:
    return {"value": value, "at_most": limit, "met": value <= limit}


def at_least(value: float, limit: float) -> Goal:
    return {"value": value, "at_least": limit, "met": value >= limit}


def limit_of(goal: Goal) -> str:
    return f"≤ {goal['at_most']:g}" if "at_most" in goal else f"≥ {goal['at_least']:g}"


def spread(values: list[float]) -> float:
    """Half the distance between the quartiles, over the median."""
    if len(values) < 2:
        return 0
    low, middle, high = quantiles(values, method="inclusive")
    return (high - low) / 2 / middle


def timed_result(case: str, rounds: Rounds) -> Result:
    """`rounds` has "tenon" and the peers. The fastest peer is the one that Tenon gains least on."""
    own = rounds["tenon"]
    peers = {side: times for side, times in rounds.items() if side != "tenon"}
    ratios = {side: quotients(own, times) for side, times in peers.items()}
    finalists = [side for side in peers if len(peers[side]) == len(own)]
    fastest = max(finalists, key=lambda side: median(ratios[side]), default=None)
    return {
        "case": case,
        "tenon_ms": median(own),
        "peers_ms": {side: median(times) for side, times in peers.items()},
        "ratio": median(ratios[fastest]) if fastest else None,
        "ratio_spread": spread(ratios[fastest]) if fastest else None,
        "fastest_peer": fastest,
        "spread": {side: spread(times) for side, times in rounds.items()},
        "rounds": len(own),
        "goals": {},
    }


def goals_as_text(result: Result) -> str:
    return "".join(
        f"[{name} {goal['value']:.3g} {limit_of(goal)}: {'met' if goal['met'] else 'MISSED'}]  "
        for name, goal in result["goals"].items()
    )


def as_text(result: Result) -> str:
    if result["measure"] != "time":
        figures = ", ".join(f"{name} {value:.4g}" for name, value in result["figures"].items())
        return f"{result['case'] + ' ' + result['measure']:<22}{goals_as_text(result)}{figures}"

    def figure(side: str, milliseconds: float) -> str:
        return f"{milliseconds:.4g} ±{result['spread'][side]:.0%}"

    ratio = f"{result['ratio']:.3f} ±{result['ratio_spread']:.0%}" if result["ratio"] else "-"
    peers = sorted(result["peers_ms"].items(), key=lambda peer: peer[1])
    line = f"{result['case']:<22}{figure('tenon', result['tenon_ms']):>14}{ratio:>12}  "
    line += goals_as_text(result) + ", ".join(f"{side} {figure(side, ms)}" for side, ms in peers)
    if "copy_share" in result:
        line += f"  [{result['copy_share']:.0%} of the copy bandwidth]"
    if "memory_mb" in result:
        sizes = ", ".join(f"{side} {size:.1f}" for side, size in result["memory_mb"].items())
        line = f"{line.rstrip()}  [peak MB: {sizes}]"
    return line.rstrip()


def summary(results: list[Result]) -> str:
    goals = [
        (f"{result['case']} {name}", goal["met"])
        for result in results
        for name, goal in result["goals"].items()
    ]
    missed = [name for name, met in goals if not met]
    line = f"{len(goals) - len(missed)} of {len(goals)} goals met"
    return f"{line}. Missed: {', '.join(missed)}" if missed else line


def key_of(result: Result) -> tuple[str, str]:
    return result["measure"], result["case"]


def merged(results: Iterable[Result]) -> list[Result]:
    """A later result takes the place of an earlier one of the same thing."""
    return list({key_of(result): result for result in results}.values())


def read_results(path: Path) -> list[Result]:
    try:
        return merged(json.loads(path.read_bytes()))
    except (ValueError, KeyError, TypeError) as error:
        raise Failure(f"{path} does not hold the JSON of a run: {error!r}") from None


def write_results(path: Path, results: list[Result]) -> None:
    """An interruption leaves the old file whole."""
    draft = path.with_name(f"{path.name}.part")
    draft.write_text(json.dumps(results, indent=2) + "\n")
    draft.replace(path)
