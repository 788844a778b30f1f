"""Packs the GPU bundle out of the release build. Usage: pack.py DATA-FOLDER ARCHIVE"""

import gzip
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Final

from portable_tests import write_tests

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
LIMIT_BYTES = 30 << 20
XZ_PRESET: Final = 2  # the default saves a tenth of the size, in almost three times as long
# Images to train and to test. The whole data set would fill the archive by itself.
DATA_SIZES = {"data": (20000, 10000), "data/short": (512, 256)}
BUILD_LEFTOVERS = ["CMakeFiles", "Testing", "cache", "CMakeCache.txt", "CTestTestfile.cmake"]
BUILD_LEFTOVERS += ["cmake_install.cmake", "compile_commands.json", "*.ninja", ".*", "*.a", "*.o"]
# The host supplies glibc, the compiler's runtime and CUDA.
HOST_LIBRARIES = re.compile(
    r"lib(c|m|mvec|dl|rt|pthread|resolv|util|gcc_s|stdc\+\+|cuda|cudart|cublas\w*|nv[\w-]+)\.so"
)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def copy_libraries(bundle: Path) -> None:
    """Those that the programs link, and OpenBLAS, which the cpu backend opens by name."""
    folder = Path(output_of("pkg-config", "--variable=libdir", "openblas").strip())
    openblas = folder / "libopenblas.so.0"
    libraries = {openblas.name: openblas}
    programs = [path for path in (bundle / "build").rglob("*") if path.is_file() and is_elf(path)]
    for name, path in re.findall(r"(\S+) => (/.*) \(0x", output_of("ldd", openblas, *programs)):
        if not HOST_LIBRARIES.match(name) and not Path(path).is_relative_to(bundle):
            libraries[name] = Path(path)
    (bundle / "libraries").mkdir()
    for name, path in libraries.items():
        shutil.copy(path, bundle / "libraries" / name)


def copy_first_items(source: Path, target: Path, count: int) -> None:
    """Of an IDX file, gzipped or not. The copy is plain, for xz to compress."""
    zipped = source.with_name(source.name + ".gz")
    with gzip.open(zipped) if zipped.exists() else source.open("rb") as file:
        magic = file.read(4)
        count = min(count, int.from_bytes(file.read(4), "big"))
        rest = file.read(8 + 28 * 28 * count if magic[3] == 3 else count)
    target.write_bytes(magic + count.to_bytes(4, "big") + rest)


def copy_data(data: Path, bundle: Path) -> None:
    for folder, counts in DATA_SIZES.items():
        (bundle / folder).mkdir()
        for part, count in zip(("train", "t10k"), counts, strict=True):
            for name in (f"{part}-images-idx3-ubyte", f"{part}-labels-idx1-ubyte"):
                copy_first_items(data / name, bundle / folder / name, count)


def assemble(data: Path, bundle: Path) -> str:
    leftovers = shutil.ignore_patterns(*BUILD_LEFTOVERS)
    shutil.copytree(BUILD, bundle / "build", symlinks=True, ignore=leftovers)
    for folder in ROOT.iterdir():
        if folder.is_dir() and not re.match(r"\.|build|dist$", folder.name):
            caches = shutil.ignore_patterns("__pycache__")
            shutil.copytree(folder, bundle / "source" / folder.name, ignore=caches)
    shutil.copy(ROOT / "scripts/bundle/run", bundle)
    copy_libraries(bundle)
    copy_data(data, bundle)
    moves = {str(BUILD): "build", str(ROOT): "source", str(data): "data"}
    return write_tests(BUILD, moves, bundle / "tests")


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main() -> None:
    data, archive = map(Path, sys.argv[1:])
    archive.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        tarfile.open(archive, "w:xz", preset=XZ_PRESET) as tar,
    ):
        bundle = Path(scratch).resolve() / "tenon-gpu-bundle"
        tests = assemble(data, bundle)
        tar.add(bundle, bundle.name, filter=anonymous)
    size = archive.stat().st_size
    if size >= LIMIT_BYTES:
        archive.unlink()
        sys.exit(f"gpu-bundle: {size / 2**20:.1f} MiB is over the limit of {LIMIT_BYTES >> 20}")
    print(f"{archive}: {size / 2**20:.1f} MiB, {tests}")
    print("To fit, it holds only {} training images, and {} to test.".format(*DATA_SIZES["data"]))
    print(f"On the GPU host: tar xf {archive.name} && tenon-gpu-bundle/run")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"gpu-bundle: {error}")
