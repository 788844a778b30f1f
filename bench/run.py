"""Times Tenon's cases beside its peers', on the device that TENON_BACKEND names."""

import argparse
import json
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import report
from measures import MEASURES
from publish import publish
from report import Result
from session import HERE, PEERS, Session, openblas_kernel, processor_name
from times import Timer
from workers import Failure, Worker

Plan = list[tuple[str, str]]  # a measure and a case


def names_from(known: list[str], text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",")]
    for name in names:
        if name not in [*known, "all"]:
            raise argparse.ArgumentTypeError(f"'{name}' is none of {', '.join(known)}, all")
    return known if "all" in names else names


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=f"{__doc__} A ratio is Tenon's time over the fastest peer's. "
        "With --sweep it times every op beside PyTorch instead, or the ops named, and takes "
        "only --json and --rounds.",
        epilog="The first run installs PyTorch and JAX (several GB) into .peers, and ggml if "
        "micromamba is there, unless TENON_PEERS names a folder that has them. "
        "Example: scripts/bench --json matmul mlp",
    )
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="all by default")
    add("--json", action="store_true", help="print JSON; the table goes to stderr")
    add("--list", action="store_true", help="name the cases")
    add(
        "--measure",
        type=lambda text: names_from(["time", *MEASURES], text),
        default=["time"],
        metavar="NAMES",
        help=f"between commas: time (the default), {', '.join(MEASURES)}, or all",
    )
    add("--rounds", type=int, help="turns that each side gets; by default 21, and 5 in long cases")
    add(
        "--peers",
        type=lambda text: names_from(PEERS, text),
        default=PEERS,
        metavar="NAMES",
        help=f"only these, between commas: {', '.join(PEERS)}",
    )
    add("--no-peers", action="store_const", dest="peers", const=[], help="time Tenon alone")
    add("--save", type=Path, metavar="FILE", help="add each result to this JSON file as it comes")
    add("--resume", action="store_true", help="skip what the file of --save holds")
    add(
        "--publish",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="measure nothing: put the results in these JSON files into docs/performance.md",
    )
    add("--python", default=sys.executable, help="the Python that has the peers")
    add("--ggml", type=Path, metavar="PREFIX", help="the folder that has lib/libggml.so")
    add(
        "--programs",
        type=lambda text: Path(text).resolve(),
        default=HERE.parent / "build" / "bench",
        help="the folder of tenon_bench",
    )
    options = parser.parse_intermixed_args()
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.resume and not options.save:
        parser.error("--resume needs --save")
    if os.sep in options.python:  # workers run elsewhere; resolving links would leave the venv
        options.python = os.path.abspath(options.python)
    options.ggml = (options.ggml or Path(options.python).parent.parent / "ggml").resolve()
    return options


def python_package(options: argparse.Namespace) -> Path:
    programs: Path = options.programs
    return programs.parent / "python" / "tenon"


def set_environment(options: argparse.Namespace) -> None:
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "TENON_CHECK"):
        os.environ.pop(variable, None)
    os.environ["JAX_PLATFORMS"] = "cpu"
    if python_package(options).is_dir():
        os.environ["PYTHONPATH"] = str(python_package(options).parent)


def choose_cases(listing: str, options: argparse.Namespace) -> dict[str, bool]:
    """Each case's name, and whether it streams. `copy`, the ceiling, always runs."""
    known = {entry[:-2]: entry.endswith(":1") for entry in listing.split()}
    known["startup"] = False
    if python_package(options).is_dir():
        known["python_startup"] = False
        if "pytorch" in options.peers:  # its worker needs their NumPy
            known["python_tiny"] = False
    wanted = options.cases
    for case in wanted:
        if case not in known:
            raise Failure(f"this device has no case '{case}'; it has {', '.join(known)}")
    return {case: known[case] for case in known if not wanted or case in [*wanted, "copy"]}


def last_result_of(measure: str, case: str) -> tuple[str, str]:
    has_twin = measure == "time" and not case.endswith("startup")
    return measure, f"{case}_odd" if has_twin else case


def make_plan(options: argparse.Namespace, cases: dict[str, bool], saved: list[Result]) -> Plan:
    plan = [("time", case) for case in cases if "time" in options.measure]
    for measure, (_, taken) in MEASURES.items():
        if measure in options.measure:
            plan += [(measure, case) for case in taken if case in [*cases, "machine"]]
    if not plan:
        takes = (f"{name} takes {', '.join(MEASURES[name][1])}" for name in options.measure)
        raise Failure(f"nothing to measure: {'; '.join(takes)}")
    done = {report.key_of(result) for result in saved if options.resume} - {("time", "copy_odd")}
    return [step for step in plan if last_result_of(*step) not in done]


def choose_peers(options: argparse.Namespace, device: str) -> tuple[list[str], list[str]]:
    """Those that will run, and a note on each that should have."""
    usual = PEERS if device == "cpu" else ["pytorch"]
    absent = {name: "left out" for name in usual if name not in options.peers}
    if "ggml" in usual and not (options.ggml / "lib" / "libggml.so").exists():
        absent.setdefault("ggml", "not installed")
    notes = [f"{name} {why}" for name, why in absent.items()] if options.peers else ["no peers"]
    return [name for name in usual if name not in absent], notes


def carry_out(
    session: Session, plan: Plan, cases: dict[str, bool], facts: list[str]
) -> Iterator[str | Result]:
    """Gives headings and results, as they come."""
    timed = {case: cases[case] for measure, case in plan if measure == "time"}
    with Timer(session, timed) as timer:
        facts = facts + timer.start_peers()
        yield "; ".join(facts)
        if timed:
            yield report.HEADER
        for case in timed:
            for result in timer.measure(case):
                yield {"measure": "time", **result, "setup": facts}
    for measure, case in plan[len(timed) :]:
        result = MEASURES[measure][0](session, case)
        yield {"measure": measure, "case": case, "goals": {}, **result, "setup": facts}


def benchmark(options: argparse.Namespace, folder: Path) -> None:
    with Worker("Tenon", [str(options.programs / "tenon_bench")], folder) as tenon:
        cases = choose_cases(tenon.ask("list"), options)
        name, threads, emulated, description = tenon.ask("describe").split(maxsplit=3)
    saved = report.read_results(options.save) if options.save and options.save.exists() else []
    plan = make_plan(options, cases, saved)
    if options.list:
        print("\n".join(cases))
        return
    if emulated == "1":
        raise Failure(f"{name} is emulated, so its times would mean nothing")
    device = name if name.startswith("cuda:") else "cpu"
    if device != "cpu" and options.measure != ["time"]:
        raise Failure(f"on {name} the only measure is time")
    if options.save:
        report.write_results(options.save, saved)  # a bad path fails before the work
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(threads)])  # workers inherit it

    peers, notes = choose_peers(options, device)
    session = Session(
        options.programs,
        options.python,
        options.ggml,
        peers,
        options.rounds,
        folder,
        device,
        int(threads),
    )
    facts = [
        f"{name} ({description})",
        f"{threads} threads of {processor_name()}",
        f"OpenBLAS kernel {openblas_kernel()}",
    ]
    table = sys.stderr if options.json else sys.stdout
    results: list[Result] = []
    for news in carry_out(session, plan, cases, facts + notes):
        if not isinstance(news, str):
            results.append(news)
            if options.save:
                report.write_results(options.save, report.merged(saved + results))
            news = report.as_text(news)
        print(news, file=table, flush=True)
    print(report.summary(results), file=table)
    if options.json:
        print(json.dumps(results, indent=2))


def main() -> int:
    options = parse_options()
    set_environment(options)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # the scratch files are gigabytes
    try:
        if options.publish:
            publish(options.publish, HERE.parent / "docs")
        else:
            with tempfile.TemporaryDirectory(prefix="tenon-bench-") as folder:
                benchmark(options, Path(folder))
    except (Failure, OSError) as failure:
        print(f"bench: {failure}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("bench: interrupted", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
