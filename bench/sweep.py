"""Times every op of the registry beside PyTorch, on the CPU. `scripts/bench --sweep` runs it."""

import argparse
import ctypes
import gc
import itertools
import json
import math
import resource
import statistics
import sys
import threading
import time
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import sweep_arrays
import sweep_network
import torch
from sweep_row import Call, Row

import tenon

ROWS = 8000  # of a large matrix
PARTS = 10
TURN_SECONDS = 0.012
SAMPLE_SECONDS = 1e-4  # a quicker call is repeated to fill this
MOST_RATIO, MOST_MEAN, MOST_SCALING = 1.5, 0.7, 13


class Failure(Exception):
    pass


@dataclass
class Timing:
    tenon_ms: float
    pytorch_ms: float
    ratio: float


@dataclass
class Result:
    name: str
    contiguous: Timing
    transposed: Timing | None  # None if no input is a matrix
    scaling: float  # the time for the whole input, over that for a tenth

    def ratios(self) -> dict[str, float]:
        layouts = {self.name: self.contiguous, f"{self.name}, transposed": self.transposed}
        return {name: timing.ratio for name, timing in layouts.items() if timing}

    def as_text(self) -> str:
        columns = [
            f"{each.tenon_ms:10.4f}{each.pytorch_ms:10.4f}{each.ratio:7.2f}" if each else " " * 27
            for each in (self.contiguous, self.transposed)
        ]
        misses = max(self.ratios().values()) > MOST_RATIO or self.scaling > MOST_SCALING
        return f"{self.name:33}{''.join(columns)}{self.scaling:9.1f}{' !' * misses}"


HEADER = (
    f"{'':33}{'contiguous, ms':>27}{'transposed, ms':>27}\n"
    f"{'op':33}{2 * '     tenon   pytorch  ratio'}  scaling"
)

# ---- Agreement ----


def tensors_in(result: Any) -> list[Any]:
    results = result if isinstance(result, tuple) else () if result is None else (result,)
    return [x.detach() if torch.is_tensor(x) else torch.from_dlpack(x) for x in results]


def agree(own: Any, peer: Any, random: bool) -> bool:
    if own.dtype == torch.uint64:  # PyTorch can do little with it
        own = own.view(torch.int64)
    if own.shape != peer.shape or own.dtype != peer.dtype:
        return False
    if random:
        (own_std, own_mean), (std, mean) = (torch.std_mean(x.double()) for x in (own, peer))
        return bool(abs(own_mean - mean) < 0.1 * std and abs(own_std - std) < 0.1 * std)
    if not peer.is_floating_point():
        return bool(torch.equal(own, peer))
    slack = 1e-4 * float(peer.abs().mean())
    return bool((own - peer).abs_().sub_(peer.abs(), alpha=1e-4).max() <= slack)


def checked_calls(row: Row, transposed: bool) -> list[Call]:
    """Tenon's call and PyTorch's, after a first run of each has given the same results."""
    ours, theirs = row.draw(transposed, 0), row.draw(transposed, 0)
    calls = [row.tenon_call(ours), row.peer_call(theirs)]
    own, peer = (tensors_in(call()) for call in calls)
    # Tenon may add statistics, and PyTorch returns what it writes.
    pairs = [
        *zip(own, peer, strict=False),
        *zip(row.written(ours), row.written(theirs), strict=True),
    ]
    if not pairs or not all(agree(*pair, row.random) for pair in pairs):
        layout = "transposed" if transposed else "contiguous"
        raise Failure(f"{row.name}: Tenon and PyTorch disagree on {layout} input")
    return calls


# ---- Time ----


def await_idle_threads() -> None:
    """Both libraries' threads spin for a while after a call, and would slow the other's turn."""
    others = [task / "stat" for task in Path("/proc/self/task").iterdir()]
    others = [stat for stat in others if stat.parent.name != str(threading.get_native_id())]
    deadline = time.monotonic() + 1
    while any(stat.read_text().rpartition(") ")[2][0] == "R" for stat in others):
        if time.monotonic() > deadline:
            raise Failure("a thread never rests; is OMP_WAIT_POLICY set?")
        time.sleep(0.001)


def page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def turn_ms(call: Call) -> float:
    """The quickest of several samples. One thread's CPU time leaves other processes out."""
    clock = time.thread_time if tenon.thread_count() == 1 else time.perf_counter
    await_idle_threads()
    best, repeats, end = math.inf, 1, clock() + TURN_SECONDS
    for sample in itertools.count(1):
        faults, start = page_faults(), clock()
        for _ in range(repeats):
            call()
        best = min(best, (clock() - start) / repeats)
        repeats = math.ceil(SAMPLE_SECONDS / best)
        heap_grew = page_faults() - faults > 100 and sample < 12
        if clock() > end and not heap_grew and (sample >= 3 or best > TURN_SECONDS):
            break
    return 1e3 * best


def race(calls: list[Call], rounds: int, limit: float) -> Timing:
    """Medians of paired turns. A ratio over the limit may be noise, and triples the turns."""
    timings: list[tuple[float, float, float]] = []
    for count in (rounds, 2 * rounds):
        for _ in range(count):
            first, second = map(turn_ms, calls)
            timings.append((first, second, first / second))
        medians = Timing(*map(statistics.median, zip(*timings, strict=True)))
        if medians.ratio <= limit:
            break
    return medians


def measure(row: Row, small: Row, rounds: int) -> Result:
    calls = checked_calls(row, False)
    contiguous = race(calls, rounds, MOST_RATIO)
    transposed = race(checked_calls(row, True), rounds, MOST_RATIO) if row.has_matrix else None
    # Ten different small inputs, with their results kept, fill the caches as the large one does.
    parts = [small.tenon_call(small.draw(False, part)) for part in range(PARTS)]
    growth = race([calls[0], lambda: [call() for call in parts]], rounds, MOST_SCALING / PARTS)
    return Result(row.name, contiguous, transposed, PARTS * growth.ratio)


# ---- The whole sweep ----


def rows_for(n: int) -> list[Row]:
    groups = [*sweep_arrays.GROUPS, *sweep_network.GROUPS]
    return [row for group in groups for row in group(n)]


def choose(wanted: list[str]) -> list[tuple[Row, Row]]:
    """Each row at its full size and at a tenth. The ops of plugins, with a prefix, are left out."""
    rows, ops = rows_for(ROWS), {name for name in tenon.op_names() if "." not in name}
    if lacking := sorted(ops - {row.op for row in rows}):
        raise Failure(f"the sweep has no row for {', '.join(lacking)}")
    if unknown := sorted(set(wanted) - ops - {row.name for row in rows}):
        raise Failure(f"there is no op {', '.join(unknown)}; `tenon ops` lists them")
    pairs = zip(rows, rows_for(ROWS // PARTS), strict=True)
    return [pair for pair in pairs if not wanted or {pair[0].op, pair[0].name} & set(wanted)]


def summary_of(results: list[Result]) -> dict[str, Any]:
    ratios = {name: ratio for each in results for name, ratio in each.ratios().items()}
    scalings = {each.name: each.scaling for each in results}
    worst, steepest = max(ratios, key=ratios.__getitem__), max(scalings, key=scalings.__getitem__)
    return {
        "geometric_mean": statistics.geometric_mean(ratios.values()),
        "worst": {"name": worst, "ratio": ratios[worst]},
        "too_slow": [name for name, ratio in ratios.items() if ratio > MOST_RATIO],
        "median_scaling": statistics.median(scalings.values()),
        "steepest": {"name": steepest, "scaling": scalings[steepest]},
        "too_steep": [name for name, scaling in scalings.items() if scaling > MOST_SCALING],
    }


def summary_text(summary: dict[str, Any]) -> str:
    worst, steepest = summary["worst"], summary["steepest"]
    return (
        f"Geometric mean {summary['geometric_mean']:.2f} (target {MOST_MEAN})\n"
        f"Worst ratio {worst['ratio']:.2f}, {worst['name']}; "
        f"{len(summary['too_slow'])} over {MOST_RATIO}\n"
        f"Ten times the input takes {summary['median_scaling']:.1f} times as long, and at most "
        f"{steepest['scaling']:.1f}, {steepest['name']}; "
        f"{len(summary['too_steep'])} over {MOST_SCALING}"
    )


def keep_freed_memory() -> None:
    """Tenon reuses its buffers. Left alone, glibc makes PyTorch fault in fresh pages for some ops
    and not for others, which takes several times as long as the op."""
    trim_threshold, most_mappings, mallopt = -1, -4, ctypes.CDLL(None).mallopt
    mallopt(trim_threshold, 2**31 - 1)
    mallopt(most_mappings, 0)


def sweep(options: argparse.Namespace) -> None:
    if tenon.selected_device().backend != "cpu":
        raise Failure(f"the sweep is for cpu, not {tenon.selected_device()}; set TENON_BACKEND")
    keep_freed_memory()
    torch.set_num_threads(tenon.thread_count())
    warnings.filterwarnings("ignore", r"Sparse|torch\.searchsorted")
    table = sys.stderr if options.json else sys.stdout
    pairs, results = choose(options.ops), []
    print(f"{tenon.thread_count()} threads; PyTorch {torch.__version__}\n{HEADER}", file=table)
    gc.freeze()
    for row, small in pairs:
        results.append(measure(row, small, options.rounds))
        print(results[-1].as_text(), file=table, flush=True)
    summary = summary_of(results)
    print(summary_text(summary), file=table)
    if options.json:
        print(json.dumps({**summary, "rows": [asdict(each) for each in results]}, indent=2))


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench --sweep", description=__doc__)
    parser.add_argument("ops", nargs="*", metavar="OP", help="all by default")
    parser.add_argument("--sweep", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--json", action="store_true", help="print JSON; the table goes to stderr")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side gets (5)")
    options = parser.parse_intermixed_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    try:
        sweep(options)
    except Failure as failure:
        print(f"bench: {failure}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
