"""The processes that are measured, and how they take turns."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

TURN_SECONDS = 0.04
MOST_ROUNDS, LEAST_ROUNDS, CASE_SECONDS = 21, 5, 8
TRIAL_ROUNDS, HOPELESS = 3, 2
LONGEST_REST_SECONDS = 0.5

Turn = Callable[[], float]  # gives the milliseconds of one run
Rounds = dict[str, list[float]]  # by side


class Failure(Exception):
    pass


class Worker(subprocess.Popen[str]):
    """A process that answers a line with a line."""

    def __init__(
        self, name: str, command: list[str], folder: str | Path | None = None, /, **variables: str
    ) -> None:
        self.name = name
        pipe, environment = subprocess.PIPE, os.environ | variables
        super().__init__(command, stdin=pipe, stdout=pipe, cwd=folder, env=environment, text=True)

    def __exit__(self, *failure: Any) -> None:
        if failure[0]:  # it may be minutes from its next answer
            self.kill()
        super().__exit__(*failure)

    def read(self) -> str:
        assert self.stdout
        line: str = self.stdout.readline()
        if not line.endswith("\n"):
            raise Failure(f"{self.name} stopped with status {self.wait()}")
        return line.strip()

    def tell(self, *words: object) -> None:
        assert self.stdin
        try:
            os.write(self.stdin.fileno(), (" ".join(map(str, words)) + "\n").encode())
        except BrokenPipeError:
            raise Failure(f"{self.name} stopped with status {self.wait()}") from None

    def ask(self, *words: object) -> str:
        self.tell(*words)
        return self.read()

    def is_running(self) -> bool:
        for status in Path(f"/proc/{self.pid}/task").glob("*/stat"):
            with suppress(OSError):  # the thread has ended
                if status.read_text().rpartition(")")[2].startswith(" R"):
                    return True
        return False

    def rest(self) -> None:
        """Waits for its threads to stop spinning, so that they take nothing from the next side."""
        deadline = time.monotonic() + LONGEST_REST_SECONDS
        while self.is_running() and time.monotonic() < deadline:
            time.sleep(0.001)

    def turn(self, command: str = "time", seconds: float = TURN_SECONDS) -> float:
        milliseconds = float(self.ask(command, seconds))
        self.rest()
        return milliseconds

    def megabytes(self, field: str) -> float:
        """0 where the kernel does not say. rusage would count the memory of the parent."""
        found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{self.pid}/status").read_text())
        return int(found[1]) * 1024 / 1e6 if found else 0


def quotients(above: Iterable[float], below: Iterable[float]) -> list[float]:
    """Round by round, so that a slow spell of the machine cancels out."""
    return [a / b for a, b in zip(above, below, strict=False)]


def take_turns(own: dict[str, Turn], peers: dict[str, Turn], count: int | None) -> Rounds:
    """`count` rounds, or as many as suit the case's length. After the first few the fastest peer
    goes next to our own sides, and those far behind it stop."""
    turns = own | peers
    rounds: Rounds = {side: [] for side in turns}
    deadline = time.monotonic() + CASE_SECONDS
    for done in range(count or MOST_ROUNDS):
        if not count and done >= LEAST_ROUNDS and time.monotonic() > deadline:
            break
        if done == TRIAL_ROUNDS and peers:
            order = sorted(peers, key=lambda side: median(rounds[side]))
            limit = HOPELESS * median(rounds[order[0]])
            turns = own | {side: peers[side] for side in order if min(rounds[side]) <= limit}
        for side, turn in turns.items():
            rounds[side].append(turn())
    return rounds
