"""What every peer's worker does. It answers each line of standard input with one line:

describe             the library's version
prepare CASE FOLDER FILE...  loads the inputs that Tenon wrote in a subfolder, each given as
                     DTYPE:SIZE,SIZE..., and checks each way to run the case against the last,
                     Tenon's result. Answers their names
time WAY SECONDS     the mean milliseconds of one run
"""

import gc
import os
import sys
import time
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any

import numpy

CHECKED_RUNS = 3
BATCH_SECONDS = 0.005
# As a share of the largest element. bfloat16 results may round to neighbours, 2^-7 apart.
TOLERANCES = {"float32": 1e-4, "sparse": 1e-4, "bfloat16": 1e-2}

Run = Callable[[], Any]


@dataclass
class Library:
    version: str
    cases: Container[str]
    load: Callable[[Any, str], Any]  # a NumPy array and the dtype's name; bfloat16 comes as int16
    ways: Callable[[str, list[Any]], dict[str, Run]]  # each is a side of its own
    wait: Callable[[Any], object]
    load_sparse: Callable[[Any, Any, list[int]], Any] | None = None  # values, coordinates, shape
    comparable: Callable[[Any], Any] = lambda result: result  # in the form that loading gives


def read_tensor(library: Library, number: int, description: str) -> Any:
    dtype, sizes = description.split(":")
    shape = [int(size) for size in sizes.split(",") if size]
    if dtype == "sparse" and library.load_sparse:
        coordinates = numpy.fromfile(f"{number}.coordinates", "int64").reshape(len(shape), -1)
        return library.load_sparse(numpy.fromfile(str(number), "float32"), coordinates, shape)
    array = numpy.fromfile(str(number), "int16" if dtype == "bfloat16" else dtype)
    return library.load(array.reshape(shape), dtype)


def prepare(library: Library, case: str, descriptions: list[str]) -> dict[str, Run]:
    if case not in library.cases:
        return {}
    *inputs, expected = (read_tensor(library, *file) for file in enumerate(descriptions))
    bound = TOLERANCES[descriptions[-1].split(":")[0]] * float(abs(expected).max())
    ways = library.ways(case, inputs)
    for name, run in ways.items():
        for _ in range(CHECKED_RUNS):
            result = run()
        result = library.comparable(result)
        if result.shape != expected.shape:
            sys.exit(f"{case}: {name} gives the shape {result.shape}, Tenon {expected.shape}")
        error = float(abs(result - expected).max())
        if not error <= bound:
            sys.exit(f"{case}: {name} and Tenon differ by {error:.3g}; the bound is {bound:.3g}")
    return ways


def measure(library: Library, run: Run, seconds: float) -> float:
    """worker.c measures in the same way."""

    def timed(runs: int, start: float) -> float:
        for _ in range(runs - 1):
            run()
        library.wait(run())
        return time.perf_counter() - start

    runs, elapsed = 1, timed(1, time.perf_counter())
    if elapsed < seconds:
        batch = 1 + int(BATCH_SECONDS / elapsed)
        runs, elapsed, start = 0, 0, time.perf_counter()
        while elapsed < seconds:
            runs, elapsed = runs + batch, timed(batch, start)
    return 1e3 * elapsed / runs


def serve(library: Library) -> None:
    # Compilers that a library starts may print, and must not be taken for answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    ways: dict[str, Run] = {}
    home = os.getcwd()
    for line in sys.stdin:
        command, *arguments = line.split()
        if command == "prepare":
            ways = {}  # two large models may not fit at once
            gc.collect()
            os.chdir(os.path.join(home, arguments[1]))
            ways = prepare(library, arguments[0], arguments[2:])
            gc.collect()  # and not in a turn
            answer = " ".join(ways)
        elif command == "time":
            answer = str(measure(library, ways[arguments[0]], float(arguments[1])))
        else:
            answer = library.version
        print(answer, file=answers, flush=True)
