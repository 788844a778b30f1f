"""What every peer's worker does. It answers each line of standard input with one line:

describe             the library's version
prepare CASE FILE... loads the inputs that Tenon wrote, each given as DTYPE:SIZE,SIZE..., and checks
                     each way to run the case against the last, Tenon's result. Answers their names
time WAY SECONDS     the median milliseconds of one run
"""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy

CHECKED_RUNS = 3
LEAST_SAMPLES = 3
SAMPLE_SECONDS = 0.005
# As a share of the largest element. bfloat16 results may round to neighbours, 2^-7 apart.
TOLERANCES = {"float32": 1e-4, "sparse": 1e-4, "bfloat16": 1e-2}

Run = Callable[[], Any]


@dataclass
class Library:
    version: str
    load: Callable[[Any, str], Any]  # a NumPy array and the dtype's name; bfloat16 comes as int16
    ways: Callable[[str, list[Any]], dict[str, Run]]  # none if the library lacks the case
    wait: Callable[[Any], object]
    # Values, coordinates and shape. A library that has this takes the sparse cases, and no others.
    load_sparse: Callable[[Any, Any, list[int]], Any] | None = None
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
    if case.startswith("sparse_") != bool(library.load_sparse):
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
    deadline = time.perf_counter() + seconds
    samples: list[float] = []
    runs = 1
    library.wait(run())
    while len(samples) < LEAST_SAMPLES or time.perf_counter() < deadline:
        start = time.perf_counter()
        for _ in range(runs - 1):
            run()
        library.wait(run())
        elapsed = time.perf_counter() - start
        if not samples and elapsed < SAMPLE_SECONDS:
            runs *= 2
        else:
            samples.append(1e3 * elapsed / runs)
    return sorted(samples)[len(samples) // 2]


def serve(library: Library) -> None:
    # Compilers that a library starts may print, and must not be taken for answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    ways: dict[str, Run] = {}
    for line in sys.stdin:
        command, *arguments = line.split()
        if command == "prepare":
            ways = prepare(library, arguments[0], arguments[1:])
            answer = " ".join(ways)
        elif command == "time":
            answer = str(measure(library, ways[arguments[0]], float(arguments[1])))
        else:
            answer = library.version
        print(answer, file=answers, flush=True)
