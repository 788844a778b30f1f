"""The dense ops under sparse tensors, by way of dense tensors that hold the same entries."""

from functools import partial
from typing import Any

import torch
from recording import R, T, example

A_KEYS, B_KEYS = T([0, 3, 4, 9, 11]), T([1, 3, 9, 10])
LARGEST = torch.iinfo(torch.int64).max


def spread(keys: Any, values: Any) -> Any:
    return torch.zeros(12).index_put((keys,), values)


def combine(operation: str, a_keys: Any, a: Any, b_keys: Any, b: Any) -> tuple[Any, ...]:
    dense = getattr(torch, operation)(spread(a_keys, a), spread(b_keys, b))
    keys = dense.nonzero()[:, 0]
    unused = len(a) + (0 if operation == "multiply" else len(b)) - len(keys)
    values = torch.cat([dense[keys], torch.zeros(unused)])
    return values, torch.cat([keys, torch.full((unused,), LARGEST)]), T(len(keys))


def product(transposed: bool, keys: Any, values: Any, dense: Any) -> Any:
    matrix = spread(keys, values).reshape(3, 4)
    return (matrix.T if transposed else matrix) @ dense


def sparse() -> None:
    example("sparse_lookup", lambda k, v, w: spread(k, v)[w], A_KEYS, R(5), T([11, 2, 0, 11, 4]))
    for name in ["add", "subtract", "multiply"]:
        example(
            "sparse_combine", partial(combine, name), A_KEYS, R(5), B_KEYS, R(4), operation=name
        )
    for transposed in [False, True]:
        run, rows = partial(product, transposed), 3 + transposed
        example(
            "sparse_matmul", run, A_KEYS, R(5), R(7 - rows, 2), rows=rows, transposed=transposed
        )


GROUPS = [sparse]
