"""The examples in which digits, signs and edge values matter, and those of writes and sets."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy
import torch
import torch.nn.functional as F
from recording import EDGES, R, T, U, example, excuse, like, pairs

INF, NAN = math.inf, math.nan


def floats() -> None:
    far = T([5e-324, 1e-200, 1e-9, 1 - 2**-53, 1 + 2**-52, 3e8, 1e18, 2e18, 1e150, 1.7e308])
    for op in ["asinh", "acosh", "atanh"]:
        example(op, getattr(torch, op), torch.cat([EDGES, R(4)]), tolerance=1e-15)
        example(op, getattr(torch, op), torch.cat([far, -far]), fixed=(0,), tolerance=1e-15)
    example("positive", torch.positive, EDGES, tolerance=0)
    example("signbit", torch.signbit, torch.cat([EDGES, -EDGES]))
    few = T([0, -0.0, 3, -4, INF, -INF, NAN])
    example("copysign", torch.copysign, *pairs(few), fixed=(0, 1), tolerance=0)
    example("copysign", torch.copysign, *pairs(few[:4]))
    for op in ["hypot", "logaddexp"]:
        example(op, getattr(torch, op), *pairs(few[1:]))
        example(op, getattr(torch, op), R(2, 1), R(3))
        example(op, getattr(torch, op), *pairs(far), fixed=(0, 1), tolerance=1e-15)
    for dtype in [torch.float16, torch.bfloat16, torch.float32, torch.float64]:
        info = torch.finfo(dtype)
        ends = T([info.max, -info.max, info.tiny, info.tiny * info.eps, -info.tiny * info.eps, 1])
        example(
            "nextafter",
            torch.nextafter,
            *pairs(torch.cat([few, ends]).to(dtype)),
            fixed=(0, 1),
            tolerance=0,
        )
    example("nextafter", torch.nextafter, *pairs(few[1:4]))
    single = T([1e-45, 3e-30, 1e-15, 3, 4e15, 2e38]).float()
    example("hypot", torch.hypot, *pairs(single), fixed=(0, 1), tolerance=2e-7)
    for op in ["asinh", "acosh"]:
        example(op, getattr(torch, op), single, fixed=(0,), tolerance=4e-7)


def more_edges() -> None:
    few = T([0, 1, -2.5, INF, -INF, NAN])
    example("floor_divide", partial(torch.div, rounding_mode="floor"), *pairs(few))
    example("remainder", torch.remainder, *pairs(few), fixed=(0, 1))
    example("clip", torch.clamp, few, T([-1.0]), T([2.0]), fixed=(0, 1, 2))
    example("where", torch.where, few > 0, few, -few, tolerance=0)
    example("add_n", lambda a, b, c: a + b + c, *pairs(few), R(1))
    example("multiply_n", lambda a, b, c: a * b * c, *pairs(few), R(36))
    example("isclose", partial(torch.isclose, equal_nan=True), *pairs(few), equal_nan=True)
    rows = T([[0, -0.0, 0], [1, INF, 2], [INF, -INF, 0], [-INF, -INF, -INF], [3, NAN, NAN]])
    reductions = {"max": torch.amax, "min": torch.amin}
    for op in [
        "sum",
        "mean",
        "prod",
        "max",
        "min",
        "argmax",
        "argmin",
        "logsumexp",
        "count_nonzero",
    ]:
        run = partial(reductions.get(op) or getattr(torch, op), dim=1)
        example(op, run, rows, fixed=() if op in ["sum", "mean"] else (0,), axis=[1])
    for op in ["sum", "mean", "prod", "logsumexp", "any", "all", "count_nonzero"]:
        example(op, partial(getattr(torch, op), dim=1), R(2, 0), axis=[1])
    for op in ["var", "std"]:
        example(op, partial(getattr(torch, op), dim=1), rows, axis=[1], correction=1)
    example("matmul", torch.matmul, rows, T([[1.0, 0], [2, 1], [-1, 1]]))
    example("matmul", torch.matmul, R(2, 0), R(0, 3))
    example("top_k", lambda x: tuple(x.topk(3)), EDGES, k=3)
    example("searchsorted", torch.searchsorted, EDGES[:-1].sort()[0], EDGES)
    example("tril", torch.tril, rows, tolerance=0)
    example("triu", torch.triu, rows, tolerance=0)


def making() -> None:
    shape: dict[str, Any] = {"shape": [2, 3]}
    example("zeros", lambda: torch.zeros(2, 3), dtype="float64", **shape)
    example("ones", lambda: torch.ones(2, 3, dtype=torch.int8), dtype="int8", **shape)
    like("full_like", torch.full_like, R(2, 3), fill_value=-2.5)
    example("scalar_like", lambda x: x.new_full((), 0.1), R(2), fill_value=0.1)
    example("flat_indices", lambda: torch.arange(6).reshape(2, 3), **shape)
    example("axis_indices", lambda: torch.arange(2)[:, None].expand(2, 3), axis=0, **shape)
    example(
        "ramp",
        lambda: torch.arange(-1, 2, 0.5).reshape(2, 3),
        slope=0.5,
        intercept=-1,
        dtype="float64",
        **shape,
    )
    example("normalize_axis", lambda axis: axis % 3, T([-3, -1, 0, 2]), ndim=3)


def copies_and_writes() -> None:
    x = R(2, 3, 4)
    example("identity", torch.nn.Identity(), EDGES, tolerance=0)
    example("detach", torch.detach, EDGES, tolerance=0)
    example("contiguous", torch.Tensor.contiguous, EDGES, tolerance=0)
    example("to", lambda x: x.to("cpu"), EDGES, mapped=True, tolerance=0)
    example("uprank", lambda x: x[None, None], x, count=2)
    example("flatten_2d", lambda x: x.reshape(6, 4), x, axis=2)
    like("moveaxis", torch.moveaxis, x, source=[0, -1], destination=[1, 0])
    like("moveaxis", torch.moveaxis, x, source=[0], destination=[-1])
    example("unstack", lambda x: x.unbind(-2), x, axis=-2)
    example("roll", lambda x: x.roll(5), x, shift=[5])
    example("roll", lambda x: x.roll((-4, 9, 1), (1, -1, 1)), x, shift=[-4, 9, 1], axis=[1, -1, 1])
    example("roll", lambda x: x.roll((1, 1), (0, 2)), x, shift=[1], axis=[0, 2])
    example("repeat", lambda x: x.repeat_interleave(2), x, repeats=2)
    example("repeat", lambda x: x.repeat_interleave(3, 1), x, repeats=3, axis=[1])
    for counts in [[2, 0, 3], [0, 0, 0], [2]]:
        example("repeat", lambda x, n: x.repeat_interleave(n, -2), x, T(counts), axis=[-2])
    example("move", lambda a, b: a.clone().copy_(b), x, R(3, 1))
    cuts: dict[str, Any] = {"kinds": [0, 2], "starts": [0, 0], "stops": [0, 3], "steps": [0, 2]}
    example("slice_update", lambda x, u: x.slice_scatter(u, 1, 0, 3, 2), x, R(2, 2, 4), **cuts)

    def write(op: str, method: Callable[..., Any], *given: Any, **attributes: Any) -> None:
        example(op, lambda *inputs: (method(*inputs),)[:0], *given, fixed=(0, 1), **attributes)

    write("assign", torch.Tensor.copy_, R(2, 14).float(), EDGES)
    for name, method in {"add": "add_", "divide": "div_", "pow": "pow_"}.items():
        write("accumulate", getattr(torch.Tensor, method), *pairs(EDGES[-6:]), operation=name)
    write("accumulate", lambda a, b: a.add_(b.sum_to_size(a.shape)), R(3, 1), x)
    write(
        "cache_store",
        lambda cache, at, rows: cache.index_copy_(-2, at, rows),
        x,
        T([2, 0]),
        R(2, 2, 4),
    )


def scans_and_products() -> None:
    zeros = T([[2, 0, 3, -1, 0.5], [0, 0, 1, 2, 3], [1, 2, 3, 4, 0]])
    example("cumulative_prod", partial(torch.cumprod, dim=1), zeros, axis=1)
    example("cumulative_prod", partial(torch.cumprod, dim=0), U(37, 2) + 0.5)
    example("cumulative_prod", partial(torch.cumprod, dim=0), T([100, -3, 100], dtype=torch.int8))
    for x in [-torch.arange(400.0), T([2, -0.0, 3, INF, 1]), T([-2, INF, -3, NAN])]:
        example("cumulative_prod", partial(torch.cumprod, dim=0), x, fixed=(0,), tolerance=0)
    example(
        "cumulative_prod",
        lambda x: F.pad(x.cumprod(1), (1, 0), value=1),
        zeros,
        axis=1,
        include_initial=True,
    )
    for n in [0, 1, 3, 5, 9]:
        like("diff", torch.diff, zeros, n=n)
    example("diff", torch.diff, EDGES)
    example("diff", torch.diff, zeros > 0)
    example("diff", lambda x, a, b: x.diff(2, 0, a, b), zeros, R(1, 5), R(2, 5), axis=0, n=2)
    example("diff", lambda x, _, b: x.diff(append=b), zeros, None, R(3, 1))
    a, b = R(2, 3, 4), R(3, 4, 2)
    example("tensordot", torch.tensordot, a, b)
    example("tensordot", partial(torch.tensordot, dims=0), a[0], b[0], axes=0)
    example(
        "tensordot",
        partial(torch.tensordot, dims=([2, 0], [1, -1])),
        a,
        b,
        a_axes=[2, 0],
        b_axes=[1, -1],
    )
    example("vecdot", torch.linalg.vecdot, a, R(3, 4))
    example("vecdot", partial(torch.linalg.vecdot, dim=-2), a, R(3, 1), axis=-2)


def sets() -> None:
    """From NumPy, whose functions are the standard's. PyTorch's give no first positions."""
    for x in [
        torch.cat([EDGES, EDGES[2:]]).reshape(2, 13),
        torch.randint(-4, 5, (3, 9)),
        T([True, False, True]),
        R(0, 2),
        T(3.0),
    ]:
        values, indices, inverse, counts = map(torch.as_tensor, numpy.unique_all(x.numpy()))
        for op, results in {
            "unique_all": (values, indices, inverse, counts),
            "unique_inverse": (values, inverse),
            "unique_counts": (values, counts),
            "unique_values": (values,),
        }.items():
            example(op, lambda _, results=results: results, x)
    for invert in [False, True]:
        for members in [T([[NAN, -0.0], [INF, 30]]), T(1.5), R(0)]:
            like("isin", torch.isin, EDGES, members, invert=invert)


def excuses() -> None:
    excuse(
        """random_bits uniform normal randint bernoulli permutation categorical xavier_uniform
        xavier_normal kaiming_uniform kaiming_normal""",
        "PyTorch draws other bits; tests/core/ops holds these to Philox's and to their moments",
    )
    excuse(
        """sgd_update sgd_momentum_update adamw_advance adamw_update nadam_advance nadam_update
        adagrad_advance adagrad_update adadelta_update rmsprop_update rmsprop_momentum_update
        rmsprop_centered_update rmsprop_centered_momentum_update""",
        "parts of an optimiser's step; tests/core/nn holds whole steps to PyTorch's",
    )


GROUPS = [floats, more_edges, making, copies_and_writes, scans_and_products, sets, excuses]
