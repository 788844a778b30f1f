"""The side of NumPy and of safetensors in the cases that read files, which Tenon has written."""

from functools import partial
from typing import Any

import numpy
from peer import Library, Run, serve


def open_safetensors() -> Any:
    from safetensors import safe_open  # no other case needs the package

    with safe_open("model.safetensors", "numpy") as model:
        return model.get_tensor("bias")


CASES: dict[str, dict[str, Run]] = {
    "load_npy": {"numpy": partial(numpy.load, "matrix.npy")},
    "load_txt": {"numpy": partial(numpy.loadtxt, "table.txt", "float32")},
    "load_csv": {"numpy": partial(numpy.loadtxt, "table.csv", "float32", delimiter=",")},
    "open_safetensors": {"safetensors": open_safetensors},
}

if __name__ == "__main__":
    version = f"NumPy {numpy.__version__}"
    serve(Library(version, CASES, lambda array, _: array, lambda case, _: CASES[case], id))
