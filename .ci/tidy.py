"""Runs clang-tidy on every source of a build. Usage: tidy.py BUILD-FOLDER"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

# The build's flags are GCC's, and clang need not know them all.
LENIENCE = ["-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument"]
# Warnings are the build's to judge, as they are wherever the analyser runs.
WITHOUT_ANALYSER = ["--checks=-clang-analyzer-*", "--extra-arg=-Wno-error"]


class Job(NamedTuple):
    source: str
    flags: tuple[str, ...]
    analyses: bool


def flags_of(command: str) -> tuple[str, ...]:
    words = shlex.split(command)
    return tuple(words[1 : words.index("-o")])


def jobs_for(source: str, commands: list[str]) -> list[Job]:
    """One for each set of flags. The slow analyser takes only the last, unless there is an #if."""
    variants = list(dict.fromkeys(map(flags_of, commands)))
    differs = re.search(r"^#\s*if", Path(source).read_text(), re.MULTILINE) is not None
    return [Job(source, flags, differs or flags == variants[-1]) for flags in variants]


def findings(build: Path, job: Job) -> str:
    command = ["clang-tidy", "--quiet", *([] if job.analyses else WITHOUT_ANALYSER), job.source]
    run = subprocess.run(
        [*command, "--", *job.flags, *LENIENCE], cwd=build, capture_output=True, text=True
    )
    return f"{job.source}:\n{run.stdout}{run.stderr}" if run.returncode else ""


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    commands: dict[str, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if not Path(entry["file"]).is_relative_to(build):
            commands.setdefault(entry["file"], []).append(entry["command"])
    jobs = [job for source in sorted(commands) for job in jobs_for(source, commands[source])]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        faults = [text for text in pool.map(lambda job: findings(build, job), jobs) if text]
    print(*faults, f"clang-tidy: {len(faults)} of {len(jobs)} runs have findings", sep="\n")
    return 1 if faults or not jobs else 0


if __name__ == "__main__":
    sys.exit(main())
