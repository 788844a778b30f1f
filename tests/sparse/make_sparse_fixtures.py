"""Has SciPy write fixtures/: Matrix Market files, and its results in expected.safetensors."""

from pathlib import Path
from typing import Any

import numpy
from safetensors.numpy import save_file
from scipy.io import mmread, mmwrite
from scipy.sparse import coo_array, csr_array, issparse, random_array

FOLDER = Path(__file__).parent / "fixtures"
random = numpy.random.default_rng(9)
expected: dict[str, Any] = {}


def expect(name: str, x: Any) -> None:
    expected[name] = numpy.ascontiguousarray(x.toarray() if issparse(x) else x)


def draw(rows: int, columns: int) -> Any:
    x = random_array((rows, columns), density=0.3, rng=random, format="csr")
    x.data = random.normal(size=x.nnz)
    return x


def write(name: str, x: Any, **how: Any) -> None:
    mmwrite(FOLDER / f"{name}.mtx", x, **how)
    expect(name, mmread(FOLDER / f"{name}.mtx"))


def forms() -> None:
    x = draw(4, 4)
    for symmetry, matrix in {"general": x, "symmetric": x + x.T, "skew-symmetric": x - x.T}.items():
        whole = (matrix * 9).astype(numpy.int64)
        for field, values in {"real": matrix, "integer": whole}.items():
            write(f"coordinate_{field}_{symmetry}", values, symmetry=symmetry)
            write(f"array_{field}_{symmetry}", values.toarray(), symmetry=symmetry)
        if symmetry != "skew-symmetric":
            write(f"coordinate_pattern_{symmetry}", matrix, symmetry=symmetry, field="pattern")


def results() -> None:
    a, b = draw(7, 9), draw(7, 9)
    d, e = random.normal(size=(7, 9)), random.normal(size=(9, 5))
    for name, x in {"a": a, "b": b, "d": d, "e": e}.items():
        write(name, x)
    found = {
        "a+b": a + b,
        "a-b": a - b,
        "a*b": a * b,
        "a+d": a + d,
        "d-a": d - a,
        "a*d": a * d,
        "a/d": a / d,
        "a*row": a * d[0],
        "a*sparse row": a * b[[2]],
        "sparse column*row": a[:, [1]] * b[[2]],
        "a*2.5": a * 2.5,
        "a^3": a.power(3),
        "tanh": a.tanh(),
        "a@e": a @ e,
        "a@vector": a @ e[:, 0],
        "dT@a": d.T @ a,
        "aT": a.T,
        "reshape": a.reshape(21, 3),
        "slice": a[1:6:2, 7:0:-3],
        "sum0": a.sum(0),
        "mean1": a.mean(1),
    }
    for name, x in found.items():
        expect(name, x)


def pagerank() -> None:
    """By a linear solve, where the example iterates."""
    links = csr_array(abs(draw(12, 12)).toarray() * (numpy.arange(12) != 4)[:, None])
    write("graph", coo_array(links))
    totals = links.sum(1)[:, None]
    moves = numpy.where(totals > 0, links.toarray() / numpy.maximum(totals, 1e-300), 1 / 12)
    expect("ranks", numpy.linalg.solve(numpy.eye(12) - 0.85 * moves.T, numpy.full(12, 0.15 / 12)))


if __name__ == "__main__":
    forms()
    results()
    pagerank()
    save_file(expected, FOLDER / "expected.safetensors")
