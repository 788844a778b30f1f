"""Times each case and its twin beside the peers, and the start of a process."""

import math
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from statistics import median

import targets
from report import Result, at_least, at_most, timed_result
from session import Session
from workers import LEAST_ROUNDS, Failure, Rounds, Turn, Worker, quotients, take_turns

DTYPE_BYTES = {"bfloat16": 2, "float32": 4, "int64": 8, "sparse": 0}
FIRST_RESULT = {
    "pytorch": "import torch; x = torch.ones(16, device=sys.argv[1])",
    "jax": "import jax.numpy; x = jax.numpy.ones(16)",
}


def byte_count(description: str) -> int:
    dtype, sizes = description.split(":")
    return DTYPE_BYTES[dtype] * math.prod(int(size) for size in sizes.split(",") if size)


def units_of_work(case: str, tenon: Worker) -> int:
    return targets.units_of_work(case, [int(size) for size in tenon.ask("sizes").split()])


class Timer(ExitStack):
    """Holds the peers' processes, which serve case after case."""

    def __init__(self, session: Session, cases: dict[str, bool]) -> None:
        super().__init__()
        self.session, self.streams = session, cases
        self.peers: dict[str, Worker] = {}
        self.copy_bytes_per_ms = 0.0
        self.ratios = targets.CPU_RATIOS if session.device == "cpu" else targets.GPU_RATIOS

    def start_peers(self) -> list[str]:
        """Gives their versions."""
        needed = [name for case in self.streams for name in self.session.peers_of(case)]
        for name in dict.fromkeys(needed):
            self.peers[name] = self.enter_context(self.session.start_peer(name))
        return [peer.ask("describe") for peer in self.peers.values()]

    def measure(self, case: str) -> Iterator[Result]:
        if case == "startup":
            yield self.time_startup()
        elif case == "python_startup":
            yield self.time_python_startup()
        elif case == "python_tiny":
            with self.session.start_peer("tenon") as package:
                for result in self.time_with_twin("tiny", package):
                    yield result | {"case": f"python_{result['case']}", "goals": {}}
        else:
            yield from self.time_with_twin(case)

    def time_with_twin(self, case: str, package: Worker | None = None) -> Iterator[Result]:
        """With `package`, that worker is Tenon's side, in place of the C program."""
        twin = f"{case}_odd"
        with self.session.start_tenon(case) as usual, self.session.start_tenon(twin) as odd:
            yield self.time_case(case, case, usual, package)
            yield self.time_case(case, twin, odd, package, usual if case in self.ratios else None)
        for name in (case, twin):
            shutil.rmtree(self.session.folder / name)

    def prepare_sides(
        self, case: str, name: str, files: list[str], peers: list[Worker]
    ) -> dict[str, Turn]:
        for peer in peers:  # all at once, since much of it is on one thread
            peer.tell("prepare", case, name, *files)
        ways = [(peer, way) for peer in peers for way in peer.read().split()]
        for peer in peers:
            peer.rest()
        return {way: partial(peer.turn, f"time {way}") for peer, way in ways}

    def time_case(
        self,
        case: str,
        name: str,
        tenon: Worker,
        package: Worker | None,
        usual: Worker | None = None,
    ) -> Result:
        """A twin takes turns with its `usual` case too, so that their costs can be compared."""
        peers = [self.peers[peer] for peer in self.session.peers_of(case)]
        files = tenon.ask("prepare" if peers else "check", name).split()
        sides = self.prepare_sides(case, name, files, [*peers, package] if package else peers)
        sides |= {rival: partial(tenon.turn, "time_rival") for rival in tenon.ask("rival").split()}
        own: dict[str, Turn] = {"usual": usual.turn} if usual else {}
        own["tenon"] = sides.pop("tenon", tenon.turn)
        rounds = take_turns(own, sides, self.session.rounds)
        costs = quotients(rounds["tenon"], rounds.pop("usual", []))
        result = timed_result(name, rounds)
        if result["ratio"] and case in self.ratios:
            result["goals"]["ratio"] = at_most(result["ratio"], self.ratios[case])
        if usual:
            cost = median(costs) * units_of_work(case, usual) / units_of_work(case, tenon)
            result["goals"]["twin_cost"] = at_most(cost, targets.TWIN_COST)
        if self.session.device != "cpu":
            self.judge_on_gpu(case, result, rounds, sum(map(byte_count, files)))
        return result

    def judge_on_gpu(self, case: str, result: Result, rounds: Rounds, moved: int) -> None:
        if result["case"] == "copy" and moved:
            self.copy_bytes_per_ms = moved / min(map(median, rounds.values()))
            print(f"Copy ceiling: {self.copy_bytes_per_ms / 1e6:.0f} GB/s", file=sys.stderr)
        if self.streams.get(case) and self.copy_bytes_per_ms:
            result["copy_share"] = moved / result["tenon_ms"] / self.copy_bytes_per_ms
            if case in targets.GPU_STREAMING:
                result["goals"]["copy_share"] = at_least(result["copy_share"], targets.COPY_SHARE)
        if case in targets.GPU_EAGER_RATIOS and "pytorch" in rounds:
            ratio = median(quotients(rounds["tenon"], rounds["pytorch"]))
            result["goals"]["eager_ratio"] = at_most(ratio, targets.GPU_EAGER_RATIOS[case])

    def python_command(self, code: str) -> list[str]:
        code = f"import sys; {code}; print(float(total), flush=True); sys.stdin.read()"
        python = self.session.python if self.peers else sys.executable
        return [python, "-c", code, self.session.device]

    def time_starts(self, commands: dict[str, list[str]]) -> tuple[Rounds, dict[str, float]]:
        """The milliseconds to each side's first result, and its peak megabytes by then."""
        for name in (peer for peer in self.peers if peer in FIRST_RESULT):
            commands[name] = self.python_command(f"{FIRST_RESULT[name]}; total = (x + x).sum()")
        memory = {}

        def start(side: str) -> float:
            began = time.perf_counter()
            with Worker(side, commands[side]) as worker:
                answer = worker.read()
                milliseconds = 1e3 * (time.perf_counter() - began)
                memory[side] = worker.megabytes("VmHWM")
                worker.kill()  # a peer's exit is slow too
            if answer != "32.0":
                raise Failure(f"at start-up {side} gives {answer}, not 32.0")
            return milliseconds

        turns: dict[str, Turn] = {side: partial(start, side) for side in commands}
        return take_turns(turns, {}, self.session.rounds or LEAST_ROUNDS), memory

    def time_startup(self) -> Result:
        rounds, memory = self.time_starts({"tenon": [str(self.session.programs / "tenon_startup")]})
        result = timed_result("startup", rounds)
        result["memory_mb"] = memory
        if self.session.device == "cpu":
            result["goals"]["ms"] = at_most(result["tenon_ms"], targets.STARTUP_MS)
            result["goals"]["mb"] = at_most(memory["tenon"], targets.STARTUP_MB)
        return result

    def time_python_startup(self) -> Result:
        """Each side's time is what it takes beyond Python's own start."""
        own = "import tenon; x = tenon.ones(16); total = (x + x).sum()"
        sides = {"tenon": self.python_command(own), "python": self.python_command("total = 32")}
        rounds, memory = self.time_starts(sides)
        bare = median(rounds.pop("python"))
        rounds = {side: [ms - bare for ms in times] for side, times in rounds.items()}
        return timed_result("python_startup", rounds) | {"memory_mb": memory}
