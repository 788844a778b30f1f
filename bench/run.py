"""Times Tenon's cases beside its peers', on the device that TENON_BACKEND names."""

import argparse
import json
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from report import HEADER, Result

HERE = Path(__file__).resolve().parent
ROUND_SECONDS = 0.15
REST_SECONDS = 0.05  # for the last side's threads to stop spinning
DTYPE_BYTES = {"bfloat16": 2, "float32": 4, "int64": 8, "sparse": 0}
FIRST_RESULT = {
    "pytorch": "import torch; x = torch.ones(16, device=sys.argv[1])",
    "jax": "import jax.numpy; x = jax.numpy.ones(16)",
}
OPENBLAS_KERNEL = """
import ctypes
name = ctypes.CDLL("libopenblas.so.0").openblas_get_corename
name.restype = ctypes.c_char_p
print(name().decode())"""


class Failure(Exception):
    pass


class Worker(subprocess.Popen[str]):
    """A process that answers a line with a line."""

    def __init__(self, name: str, command: list[str], folder: str | None = None) -> None:
        self.name = name
        pipe = subprocess.PIPE
        super().__init__(command, stdin=pipe, stdout=pipe, cwd=folder, text=True)

    def read(self) -> str:
        assert self.stdout
        line: str = self.stdout.readline()
        if not line.endswith("\n"):
            raise Failure(f"{self.name} stopped with status {self.wait()}")
        return line.strip()

    def ask(self, *words: object) -> str:
        assert self.stdin
        try:
            os.write(self.stdin.fileno(), (" ".join(map(str, words)) + "\n").encode())
        except BrokenPipeError:
            raise Failure(f"{self.name} stopped with status {self.wait()}") from None
        return self.read()


@dataclass
class Session:
    options: argparse.Namespace
    tenon: Worker
    peers: list[Worker]
    device: str  # as PyTorch names it
    folder: str  # where the workers run
    copy_bytes_per_ms: float | None = None

    def time_case(
        self, case: str, name: str, streams: bool, python: Worker | None = None
    ) -> Result:
        """With `python`, that worker is Tenon's side, in place of the C program."""
        files = self.tenon.ask("prepare" if self.peers else "check", name).split()
        sides = {"tenon": (self.tenon, "time")}
        sides |= {rival: (self.tenon, "time_rival") for rival in self.tenon.ask("rival").split()}
        for peer in [*self.peers, python] if python else self.peers:
            sides |= {
                way: (peer, f"time {way}") for way in peer.ask("prepare", case, *files).split()
            }
        result = Result(f"python_{name}" if python else name, {side: [] for side in sides})
        for _ in range(self.options.rounds):
            for side, (worker, command) in sides.items():
                time.sleep(REST_SECONDS)
                result.rounds_ms[side].append(float(worker.ask(command, ROUND_SECONDS)))
        moved = sum(map(byte_count, files))
        if name == "copy" and moved:
            self.copy_bytes_per_ms = moved / min(map(result.median_ms, sides))
            print(f"Copy ceiling: {self.copy_bytes_per_ms / 1e6:.0f} GB/s", file=sys.stderr)
        if streams and self.copy_bytes_per_ms:
            result.copy_share = moved / result.median_ms("tenon") / self.copy_bytes_per_ms
        return result

    def time_python_tiny(self) -> Iterator[Result]:
        command = [self.options.python, str(HERE / "peer_tenon.py")]
        with Worker("Tenon's package", command, self.folder) as python:
            yield self.time_case("tiny", "tiny", False, python)
            yield self.time_case("tiny", "tiny_odd", False, python)

    def python_command(self, code: str) -> list[str]:
        code = f"import sys; {code}; print(float(total), flush=True); sys.stdin.read()"
        return [self.options.python if self.peers else sys.executable, "-c", code, self.device]

    def time_python_startup(self) -> Result:
        """Each side's time is what it takes beyond Python's own start."""
        own = "import tenon; x = tenon.ones(16); total = (x + x).sum()"
        sides = {"tenon": self.python_command(own), "python": self.python_command("total = 32")}
        result = self.time_startup("python_startup", sides)
        bare = result.median_ms("python")
        del result.rounds_ms["python"]
        result.rounds_ms = {
            side: [ms - bare for ms in times] for side, times in result.rounds_ms.items()
        }
        return result

    def time_startup(self, case: str, commands: dict[str, list[str]]) -> Result:
        for name in (peer.name for peer in self.peers if peer.name in FIRST_RESULT):
            commands[name] = self.python_command(f"{FIRST_RESULT[name]}; total = (x + x).sum()")
        result = Result(case, {side: [] for side in commands})
        for _ in range(self.options.rounds):
            for side, command in commands.items():
                start = time.perf_counter()
                with Worker(side, command) as worker:
                    answer = worker.read()
                    result.rounds_ms[side].append(1e3 * (time.perf_counter() - start))
                    result.memory_mb[side] = peak_megabytes(worker.pid)
                if answer != "32.0":
                    raise Failure(f"{case}: {side} gives {answer}, not 32.0")
        return result

    def results(self, cases: dict[str, bool]) -> Iterator[Result]:
        for case, streams in cases.items():
            if case == "startup":
                yield self.time_startup(
                    case, {"tenon": [str(self.options.programs / "tenon_startup")]}
                )
            elif case == "python_startup":
                yield self.time_python_startup()
            elif case == "python_tiny":
                yield from self.time_python_tiny()
            else:
                yield self.time_case(case, case, streams)
                yield self.time_case(case, case + "_odd", streams)


def byte_count(description: str) -> int:
    dtype, sizes = description.split(":")
    return DTYPE_BYTES[dtype] * math.prod(int(size) for size in sizes.split(",") if size)


def peak_megabytes(process: int) -> float:
    """0 where the kernel does not say. rusage would count the memory of the parent."""
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


def python_package(options: argparse.Namespace) -> Path:
    programs: Path = options.programs
    return programs.parent / "python" / "tenon"


def choose_cases(tenon: Worker, options: argparse.Namespace) -> dict[str, bool]:
    """Each case's name, and whether it streams. `copy`, the ceiling, always runs."""
    known = {entry[:-2]: entry.endswith(":1") for entry in tenon.ask("list").split()}
    known["startup"] = False
    if python_package(options).is_dir():
        known["python_startup"] = False
        if not options.no_peers:  # its worker needs their NumPy
            known["python_tiny"] = False
    wanted = options.cases
    for case in wanted:
        if case not in known:
            raise Failure(f"this device has no case '{case}'; it has {', '.join(known)}")
    return {case: known[case] for case in known if not wanted or case in [*wanted, "copy"]}


def openblas_kernel() -> str:
    run = subprocess.run([sys.executable, "-c", OPENBLAS_KERNEL], capture_output=True, text=True)
    return run.stdout.strip() or "not found"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=f"{__doc__} A ratio is Tenon's time over the fastest peer's.",
        epilog="The first run installs PyTorch and JAX (several GB) into .peers, unless "
        "TENON_PEERS names a virtual environment that has them. "
        "Example: scripts/bench --json matmul mlp",
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help="all by default")
    parser.add_argument("--json", action="store_true", help="print JSON; the table goes to stderr")
    parser.add_argument("--list", action="store_true", help="name the cases")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side gets (5)")
    parser.add_argument("--no-peers", action="store_true", help="time Tenon alone")
    parser.add_argument("--python", default=sys.executable, help="the Python that has the peers")
    parser.add_argument(
        "--programs",
        type=lambda text: Path(text).resolve(),
        default=HERE.parent / "build" / "bench",
        help="the folder of tenon_bench",
    )
    options = parser.parse_intermixed_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if os.sep in options.python:  # workers run elsewhere; resolving links would leave the venv
        options.python = os.path.abspath(options.python)
    return options


def start_peers(python: str, device: str, threads: str, folder: str) -> Iterator[Worker]:
    for name in ["pytorch", "jax", "numpy", "sparse"] if device == "cpu" else ["pytorch"]:
        yield Worker(name, [python, str(HERE / f"peer_{name}.py"), device, threads], folder)


def benchmark(options: argparse.Namespace, stack: ExitStack) -> None:
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="tenon-bench-"))
    tenon = stack.enter_context(Worker("Tenon", [str(options.programs / "tenon_bench")], folder))
    cases = choose_cases(tenon, options)
    if options.list:
        print("\n".join(cases))
        return
    name, threads, emulated, description = tenon.ask("describe").split(maxsplit=3)
    if emulated == "1":
        raise Failure(f"{name} is emulated, so its times would mean nothing")
    device = name if name.startswith("cuda:") else "cpu"
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[: int(threads)])  # which the peers inherit

    peers = [] if options.no_peers else start_peers(options.python, device, threads, folder)
    session = Session(options, tenon, [stack.enter_context(peer) for peer in peers], device, folder)
    table = sys.stderr if options.json else sys.stdout
    facts = [
        f"{name} ({description})",
        f"{threads} threads",
        f"OpenBLAS kernel {openblas_kernel()}",
    ]
    print("; ".join(facts + [peer.ask("describe") for peer in session.peers]), file=table)
    print(HEADER, file=table, flush=True)
    results = []
    for result in session.results(cases):
        print(result.as_text(), file=table, flush=True)
        results.append(result.as_json())
    if options.json:
        print(json.dumps(results, indent=2))


def main() -> int:
    options = parse_options()
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "TENON_CHECK"):
        os.environ.pop(variable, None)
    os.environ["JAX_PLATFORMS"] = "cpu"
    if python_package(options).is_dir():
        os.environ["PYTHONPATH"] = str(python_package(options).parent)
    try:
        with ExitStack() as stack:
            benchmark(options, stack)
    except (Failure, OSError) as failure:
        print(f"bench: {failure}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
