"""Tenon's Python package, in the cases whose names start with python_."""

from functools import partial

from peer import Library, Run, serve

import tenon


def tiny(total: tenon.Tensor, term: tenon.Tensor) -> tenon.Tensor:
    for _ in range(1000):
        total = total + term
    return total


def ways(case: str, inputs: list[tenon.Tensor]) -> dict[str, Run]:
    return {"tenon": partial(tiny, *inputs)}


if __name__ == "__main__":
    serve(
        Library(
            f"Tenon {tenon.__version__}",
            ["tiny"],
            lambda array, _: tenon.asarray(array, copy=True),
            ways,
            lambda result: tenon.synchronize(result.device),
        )
    )
