"""What all measurements of one run share: the device, the programs and the peers."""

import os
import platform
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from workers import Worker

HERE = Path(__file__).resolve().parent
PEERS = ["pytorch", "jax", "ggml", "numpy", "sparse"]
OPENBLAS_KERNEL = """
import ctypes
name = ctypes.CDLL("libopenblas.so.0").openblas_get_corename
name.restype = ctypes.c_char_p
print(name().decode())"""


def cpu_peers_settings() -> dict[str, str]:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tenon-bench"
    return {
        "TORCHINDUCTOR_CACHE_DIR": str(caches / "pytorch"),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",  # its pool of compilers would start during the turns
        "JAX_COMPILATION_CACHE_DIR": str(caches / "jax"),
        "KMP_BLOCKTIME": "10",  # ggml's threads would spin for 200 ms after each turn
        # Freed memory stays in the heap, as Tenon's does in its pool, and costs no page faults.
        "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.arena_max=1:"
        f"glibc.malloc.trim_threshold={2**47 - 1}",
    }


@dataclass
class Session:
    programs: Path
    python: str  # the one that has the peers
    ggml: Path
    peers: list[str]  # those that may run
    rounds: int | None
    folder: Path  # where the workers run
    device: str  # as PyTorch names it
    threads: int

    def start_tenon(self, subfolder: str = ".", **variables: str) -> Worker:
        folder = self.folder / subfolder
        folder.mkdir(exist_ok=True)
        return Worker("Tenon", [str(self.programs / "tenon_bench")], folder, **variables)

    def start_peer(self, name: str) -> Worker:
        script = str(HERE / f"peer_{name}.py")
        command = [self.python, script, self.device, str(self.threads), str(self.ggml)]
        defaults = cpu_peers_settings() if self.device == "cpu" else {}
        return Worker(name, command, self.folder, **(defaults | os.environ))

    def peers_of(self, case: str) -> list[str]:
        """Those worth starting. Each says for itself whether it has the case."""
        if case.startswith("sparse_"):
            names = ["sparse"]
        elif case.startswith(("load_", "open_")):
            names = ["numpy"]
        else:
            names = ["pytorch", "jax", "ggml"]
        return [name for name in names if name in self.peers]


def processor_name() -> str:
    found = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else platform.machine()


def openblas_kernel() -> str:
    run = subprocess.run([sys.executable, "-c", OPENBLAS_KERNEL], capture_output=True, text=True)
    return run.stdout.strip() or "not found"
