"""The measures other than a case's time: compiling, memory, threads, shared cores and ceilings."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import targets
from report import Result, at_least, at_most
from session import HERE, Session
from workers import LEAST_ROUNDS, Failure, Turn, Worker, quotients, take_turns

SHARED_TURN_SECONDS = 0.15  # many of the scheduler's slices
LARGE_STEPS = ["cnn", "gpt_small", "gpt2"]


def ceilings(session: Session, _: str) -> Result:
    with Worker("tenon_ceilings", [str(session.programs / "tenon_ceilings")]) as program:
        values = map(float, program.read().split())
    return {"figures": dict(zip(["gflop_s", "copy_gb_s", "read_gb_s"], values, strict=True))}


def compiling(session: Session, case: str) -> Result:
    """Each time is a new process's first."""
    times = []
    for _ in range(session.rounds or 3):
        with session.start_tenon() as tenon:
            times.append(float(tenon.ask("compile", case)))
    goals = {}
    if case in targets.COMPILE_MS:
        goals["compile_ms"] = at_most(median(times), targets.COMPILE_MS[case])
    return {"figures": {"tenon_ms": median(times)}, "goals": goals}


def growth_in_megabytes(worker: Worker, *command: str) -> float:
    """How far the command raises resident memory at its peak, leaving out pages of code."""
    Path(f"/proc/{worker.pid}/clear_refs").write_text("5")  # forgets the peak so far
    idle = worker.megabytes("VmRSS") - worker.megabytes("RssFile")
    worker.ask(*command)
    return worker.megabytes("VmHWM") - worker.megabytes("RssFile") - idle


def memory(session: Session, case: str) -> Result:
    """The process that is measured is never the one that writes the inputs for PyTorch."""
    with session.start_tenon() as tenon:
        tenon.ask("describe")
        figures = {"tenon_mb": growth_in_megabytes(tenon, "load", case)}
    if "pytorch" not in session.peers:
        return {"figures": figures}
    with session.start_tenon() as tenon:
        inputs = tenon.ask("export", case).split()
    command = [session.python, str(HERE / "memory_pytorch.py"), str(session.threads), case, *inputs]
    with Worker("pytorch", command, session.folder) as pytorch:
        pytorch.read()
        figures["pytorch_mb"] = growth_in_megabytes(pytorch)
    ratio = figures["tenon_mb"] / figures["pytorch_mb"]
    return {"figures": figures, "goals": {"memory_ratio": at_most(ratio, targets.MEMORY_RATIO)}}


def load_both(case: str, first: Worker, second: Worker) -> None:
    for worker in (first, second):
        worker.tell("load", case)
    for worker in (first, second):
        worker.read()
        worker.rest()


def threads(session: Session, case: str) -> Result:
    if len(os.sched_getaffinity(0)) < 2:
        raise Failure("the gain from a second thread needs two cores, and TENON_THREADS above 1")
    with (
        session.start_tenon(TENON_THREADS="1") as one,
        session.start_tenon(TENON_THREADS="2") as two,
    ):
        load_both(case, one, two)
        rounds = take_turns({"one_ms": one.turn, "two_ms": two.turn}, {}, session.rounds)
    gain = median(quotients(rounds["one_ms"], rounds["two_ms"]))
    return {
        "figures": {side: median(times) for side, times in rounds.items()},
        "goals": {"thread_gain": at_least(gain, targets.THREAD_GAIN)},
    }


def beside(timed: Worker, other: Worker) -> float:
    other.ask("busy")
    milliseconds = timed.turn(seconds=SHARED_TURN_SECONDS)
    other.ask("sizes")
    other.rest()
    return milliseconds


def sharing(session: Session, case: str) -> Result:
    """Each process is timed while the other works without a pause. The worse of the two counts."""
    with session.start_tenon() as first, session.start_tenon() as second:
        load_both(case, first, second)
        turns: dict[str, Turn] = {
            "first_ms": partial(beside, first, second),
            "alone_ms": partial(first.turn, seconds=SHARED_TURN_SECONDS),
            "second_ms": partial(beside, second, first),
        }
        rounds = take_turns(turns, {}, session.rounds or LEAST_ROUNDS)
    shared = (rounds["first_ms"], rounds["second_ms"])
    speed = min(median(quotients(rounds["alone_ms"], times)) for times in shared)
    return {
        "figures": {side: median(times) for side, times in rounds.items()},
        "goals": {"shared_speed": at_least(speed, targets.SHARED_SPEED)},
    }


# Each measure, and the cases that it takes.
MEASURES: dict[str, tuple[Callable[[Session, str], Result], list[str]]] = {
    "ceilings": (ceilings, ["machine"]),
    "compile": (compiling, ["mlp", *LARGE_STEPS]),
    "memory": (memory, ["mlp", *LARGE_STEPS]),
    "threads": (threads, ["matmul", *LARGE_STEPS]),
    "sharing": (sharing, ["matmul", "mlp", *LARGE_STEPS]),
}
