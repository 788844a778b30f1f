"""Records what PyTorch gives for a call.

An example NAME has its op and attributes as JSON in the metadata, and these tensors:
NAME/inputI, NAME/outputI, NAME/writtenI (an input that the op may change), and, if the first output
has a gradient, NAME/cotangent0 and NAME/gradI. An op with no example has a reason in its place.
"""

import json
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

torch.set_default_dtype(torch.float64)
tensors: dict[str, Any] = {}
calls: dict[str, str] = {}

EDGES = torch.tensor(
    [0, -0.0, 1, -1, 0.5, -2.5, 1.5, 30, -30, 800, -800, math.inf, -math.inf, math.nan]
)
R, U, T = torch.randn, torch.rand, torch.tensor


def example(
    op: str,
    run: Callable[..., Any],
    *given: Any,
    fixed: tuple[int, ...] = (),
    tolerance: float | None = None,
    **attributes: Any,
) -> None:
    """`run` gets the inputs. Those whose positions are in `fixed` get no gradient. A `tolerance`
    for the outputs is purely relative, and makes the sign of zero count."""
    name = f"{op}.{sum(key.startswith(op + '.') for key in calls)}"
    calls[name] = json.dumps({"op": op, "attributes": attributes, "tolerance": tolerance})
    inputs = [
        None if x is None else x.clone().requires_grad_(x.is_floating_point() and i not in fixed)
        for i, x in enumerate(given)
    ]
    results = run(*inputs)
    outputs = results if isinstance(results, tuple) else (results,)
    found = {f"output{i}": y for i, y in enumerate(outputs)}
    if outputs and outputs[0].requires_grad:
        found["cotangent0"] = R(outputs[0].shape).to(outputs[0].dtype)
        outputs[0].backward(found["cotangent0"])
    for i, (before, after) in enumerate(zip(given, inputs, strict=True)):
        if after is not None:
            found[f"input{i}"] = before
            found[f"grad{i}"] = after.grad
            found[f"written{i}"] = after if i in fixed else None
    for key, value in found.items():
        if value is not None:
            tensors[f"{name}/{key}"] = value.detach().clone(memory_format=torch.contiguous_format)


def like(op: str, run: Callable[..., Any], *given: Any, **attributes: Any) -> None:
    """For attributes that PyTorch calls by the same names."""
    example(op, partial(run, **attributes), *given, **attributes)


def excuse(ops: str, reason: str) -> None:
    """For ops that have no example."""
    for op in ops.split():
        calls[op] = json.dumps({"op": op, "reason": reason})


def pairs(values: Any) -> tuple[Any, Any]:
    """Every pair, unbroadcast, so that no gradient is a sum in which a NaN hides the rest."""
    return values.repeat_interleave(len(values)), values.repeat(len(values))
