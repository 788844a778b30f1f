"""The sweep's rows for the ops on arrays. A matrix has `n` rows, or fewer for a costly op."""

import math
import operator
from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import torch
import torch.nn.functional as F
from sweep_row import (
    COLUMNS,
    Input,
    Prepared,
    Row,
    at_random,
    flags,
    fractions,
    integers,
    like,
    positive,
    row,
)

import tenon

Tensor = torch.Tensor
PYTORCH_NAMES = {"equal": "eq", "bitwise_invert": "bitwise_not", "copy": "clone"}


def namesakes(names: str, *arguments: Any) -> Iterator[Row]:
    for name in names.split():
        yield row(name, getattr(torch, PYTORCH_NAMES.get(name, name)), *arguments)


def unary(n: int) -> Iterator[Row]:
    x = Input((n, COLUMNS))
    yield from namesakes("abs negative sign signbit square reciprocal", x)
    yield row("positive", torch.clone, x)  # torch.positive gives x itself, and no new array
    yield from namesakes("ceil floor round trunc isfinite isinf isnan", x)
    yield from namesakes("exp exp2 expm1 sin cos tan atan sinh cosh tanh asinh erf", x)
    yield from namesakes("sqrt rsqrt log log2 log10 log1p", x.of(positive))
    yield from namesakes("asin acos atanh", x.of(fractions))
    yield from namesakes("acosh", x.of(lambda shape: positive(shape) + 1))
    yield from namesakes("relu sigmoid", x)
    for name in ["elu", "gelu", "leaky_relu", "mish", "selu", "softplus"]:
        yield row(name, getattr(F, name), x)
    yield like("gelu:tanh", F.gelu, x, approximate="tanh")
    yield row("swish", F.silu, x)
    yield row("log_sigmoid", F.logsigmoid, x)
    yield row("hard_sigmoid", F.hardsigmoid, x, alpha=1 / 6)
    yield row("hard_swish", F.hardswish, x, alpha=1 / 6)
    yield row("astype", partial(Tensor.to, dtype=torch.bfloat16), x, dtype=tenon.bfloat16)
    yield row("astype:int32", partial(Tensor.to, dtype=torch.int32), x, dtype=tenon.int32)


def binary(n: int) -> Iterator[Row]:
    x = Input((n, COLUMNS))
    above_0, whole = x.of(positive), x.of(integers(-(10**6), 10**6, torch.int32))
    yield from namesakes("add subtract multiply maximum minimum", x, x)
    yield from namesakes("atan2 copysign hypot logaddexp nextafter isclose", x, x)
    yield from namesakes("equal not_equal less less_equal greater greater_equal", x, x)
    yield from namesakes("divide floor_divide fmod remainder", x, above_0)
    yield row("trunc_divide", partial(torch.div, rounding_mode="trunc"), x, above_0)
    yield row("pow", torch.pow, above_0, x)
    yield row("log_base", lambda a, b: a.log() / b.log(), above_0, x.of(fractions))
    yield from namesakes("logical_and logical_or logical_xor", x.of(flags), x.of(flags))
    yield from namesakes("logical_not", x.of(flags))
    yield from namesakes("bitwise_and bitwise_or bitwise_xor", whole, whole)
    yield from namesakes("bitwise_invert", whole)
    shifts = x.of(integers(0, 10, torch.int32))
    yield from namesakes("bitwise_left_shift bitwise_right_shift", whole, shifts)
    yield from namesakes("gcd lcm", *[Input((n // 8, COLUMNS), integers(1, 40000))] * 2)
    yield row("where", torch.where, x.of(flags), x, x)
    yield row("clip", torch.clamp, x, -0.5, 0.5)
    for name in ["add", "subtract", "multiply", "divide"]:
        step = getattr(torch, name)
        yield row(f"{name}_n", lambda *xs, step=step: reduce(step, xs), x, above_0, above_0)
    yield row("normalize_axis", partial(torch.remainder, other=4), x.of(integers(-4, 4)), ndim=4)


def making(n: int) -> Iterator[Row]:
    shape, count, side = (n, COLUMNS), n * COLUMNS, math.isqrt(n * COLUMNS)
    yield from namesakes("zeros ones", shape)
    yield from namesakes("zeros_like ones_like", Input(shape))
    yield row("full", torch.full, shape, 0.5)
    yield row("full_like", torch.full_like, Input(shape), 0.5)
    yield row("scalar_like", lambda x, value: x.new_full((), value), Input(shape), 0.5)
    yield row("arange", torch.arange, 0, count)
    yield row("linspace", torch.linspace, 0, 1, count)
    yield row("eye", torch.eye, side)
    yield row("flat_indices", lambda shape: torch.arange(count).view(shape), shape)
    yield row("ramp", lambda shape, step: torch.arange(0, count / 2, step).view(shape), shape, 0.5)
    columns = torch.arange(COLUMNS)
    yield row("axis_indices", lambda shape: columns.expand(shape).contiguous(), shape, axis=1)
    yield row("one_hot", F.one_hot, Input((n, 10), integers(0, 100)), 100)


def random(n: int) -> Iterator[Row]:
    shape = (n // 4, COLUMNS)
    x = Input(shape)
    rows = [
        row("uniform", torch.rand, shape),
        row("normal", torch.randn, shape),
        row("randint", partial(torch.randint, 1000), shape, high=1000),
        row("permutation", torch.randperm, math.prod(shape)),
        row("bernoulli", torch.bernoulli, x.of(fractions)),
        row(
            "categorical",
            lambda logits: torch.multinomial(logits.softmax(-1), 1)[:, 0],
            Input((2 * n, 100)),
        ),
        like("dropout", F.dropout, x, p=0.1),
        row(
            "random_bits",
            lambda shape: torch.empty(shape, dtype=torch.int64).random_(-(2**63), None),
            shape,
        ),
    ]
    for name in ["xavier_uniform", "xavier_normal", "kaiming_uniform", "kaiming_normal"]:
        fill = getattr(torch.nn.init, f"{name}_")
        rows.append(row(name, lambda shape, fill=fill: fill(torch.empty(shape)), shape))
    return map(at_random, rows)


def views(n: int) -> Iterator[Row]:
    x, cube = Input((n, COLUMNS)), Input((4, n // 4, COLUMNS))
    yield row("identity", torch.ops.aten.alias.default, x)
    yield row("detach", Tensor.detach, x)
    yield row("to", partial(Tensor.to, device="cpu"), x)
    yield replace(row("contiguous", Tensor.contiguous, x), own=tenon.Tensor.contiguous)
    yield row("reshape", Tensor.reshape, x, (-1, 100))
    yield row("flatten", Tensor.flatten, x)
    yield row("flatten_2d", Tensor.flatten, cube, 1)
    yield row("expand_dims", Tensor.unsqueeze, x, 1)
    yield row("uprank", partial(Tensor.unsqueeze, dim=0), x)
    yield row("squeeze", Tensor.squeeze, Input((1, n, COLUMNS)))
    yield row("broadcast_to", Tensor.expand, x, (3, n, COLUMNS))
    yield row("matrix_transpose", operator.attrgetter("mT"), x)
    yield row("permute_dims", Tensor.permute, cube, (2, 0, 1))
    yield row("swap_axes", Tensor.transpose, cube, 0, 2)
    yield row("moveaxis", Tensor.movedim, cube, 0, 2)
    yield row("unfold", Tensor.unfold, x, 1, 10, 5)
    yield row("split", partial(Tensor.chunk, chunks=4, dim=1), x, axis=1, count=4)
    yield row("unstack", Tensor.unbind, cube)
    cut = {"kinds": [0, 2], "starts": [0, 100], "stops": [0, 900], "steps": [0, 1]}
    yield row("slice", partial(Tensor.narrow, dim=1, start=100, length=800), x, **cut)
    put = partial(torch.slice_scatter, dim=1, start=100, end=900)
    yield row("slice_update", put, x, Input((n, 800)), **cut)
    yield replace(row("flip", Tensor.flip, x, (0, 1)), own=flipped_copy)


def flipped_copy(x: tenon.Tensor, axes: tuple[int, ...]) -> Any:
    """PyTorch has no such view."""
    return +tenon.op("flip")(x, axes)


def copies(n: int) -> Iterator[Row]:
    x, half = Input((n, COLUMNS)), Input((n, COLUMNS // 2))
    yield row("copy", partial(torch.clone, memory_format=torch.contiguous_format), x)
    yield from namesakes("tril triu", Input((n // 400, 630, 630)))
    yield from namesakes("diff", x)
    yield row("move", lambda a, b: torch.empty_like(a).copy_(b), x, x)
    yield row("assign", Tensor.copy_, x.to_write(), x)
    yield row("accumulate", Tensor.add_, x.to_write(), x)
    yield row("concat", lambda *parts: torch.cat(parts, 1), half, half, axis=1)
    yield row("stack", lambda *parts: torch.stack(parts), half, half)
    yield row("tile", Tensor.tile, half, (1, 2))
    yield row(
        "repeat", partial(Tensor.repeat_interleave, repeats=2, dim=1), half, repeats=2, axis=1
    )
    yield row("roll", Tensor.roll, x, 7, 1)
    yield row("pad", F.pad, x, (2, 2, 1, 1))
    yield row("pad:reflect", F.pad, Input((4, n // 4, COLUMNS)), (2, 2, 1, 1), "reflect")


def folds(n: int) -> Iterator[Row]:
    x = Input((n, COLUMNS))
    peers = {"max": torch.amax, "min": torch.amin}
    inputs = dict.fromkeys(["all", "any", "count_nonzero"], x.of(flags))
    inputs["prod"] = x.of(near_one)
    for name in ["sum", "mean", "max", "min", "argmax", "argmin", "logsumexp", *inputs]:
        peer, given = peers.get(name) or getattr(torch, name), inputs.get(name, x)
        yield row(name, partial(peer, dim=1), given, axis=1)
        if name in ("sum", "max", "argmax", "any"):
            yield row(f"{name}:down", partial(peer, dim=0), given, axis=0)
            yield row(f"{name}:whole", peer, given)
    for name in ["var", "std"]:
        yield row(name, partial(getattr(torch, name), dim=1), x, axis=1, correction=1)
    yield row("cumulative_sum", torch.cumsum, x, 1)
    yield row("cumulative_sum:down", torch.cumsum, x, 0)
    yield row("cumulative_sum:line", torch.cumsum, Input((n * COLUMNS,)), 0)
    yield row("cumulative_prod", torch.cumprod, x.of(near_one), 1)


def near_one(shape: tuple[int, ...]) -> Any:
    return 1 + torch.randn(shape) / 100


def rising(shape: tuple[int, ...]) -> Any:
    return torch.randn(shape).sort().values


def unique_all(x: Any) -> Any:
    values, inverse, counts = torch.unique(x, return_inverse=True, return_counts=True)
    places = torch.arange(x.numel())
    firsts = torch.empty_like(counts).scatter_reduce_(
        0, inverse.flatten(), places, "amin", include_self=False
    )
    return values, firsts, inverse, counts


def order(n: int) -> Iterator[Row]:
    x, line = Input((n // 8, COLUMNS)), Input((n // 8 * COLUMNS,))
    for suffix, given in [("", x), (":line", line)]:
        yield row(f"sort{suffix}", lambda x: x.sort(stable=True).values, given)
        yield row(f"argsort{suffix}", partial(torch.argsort, stable=True), given)
        yield like(f"top_k{suffix}", torch.topk, given, k=10)
    yield row("searchsorted", torch.searchsorted, Input((COLUMNS,), rising), x)
    whole = x.of(integers(0, n * 12))
    yield row("isin", torch.isin, whole, replace(whole, shape=(COLUMNS,)))
    yield row("unique_values", torch.unique, whole)
    yield row("unique_counts", partial(torch.unique, return_counts=True), whole)
    yield row("unique_inverse", partial(torch.unique, return_inverse=True), whole)
    yield row("unique_all", unique_all, whole)


def shuffled(shape: tuple[int, ...]) -> Any:
    """No row has an index twice, for then PyTorch may keep either update."""
    return (torch.randperm(shape[1]) + torch.randint(shape[1], (shape[0], 1))) % shape[1]


def indexing(n: int) -> Iterator[Row]:
    n //= 2
    x = Input((n, COLUMNS))
    picks = x.of(integers(0, COLUMNS))
    yield row("take", lambda x, at: x.index_select(0, at), x, Input((n,), integers(0, n)))
    across = Input((COLUMNS,), picks.fill)
    yield row("take:across", lambda x, at: x.index_select(1, at), x, across, axis=1)
    yield row("take_along_axis", lambda x, at: x.gather(1, at), x, picks)
    yield row("scatter", torch.scatter, x, 1, x.of(shuffled), x)
    yield row("scatter_add", torch.scatter_add, x, 1, picks, x)
    yield row("nonzero", partial(torch.nonzero, as_tuple=True), x.of(flags))


def products(n: int) -> Iterator[Row]:
    x, left, right = Input((n, COLUMNS)), Input((n // 8, COLUMNS)), Input((COLUMNS, 500))
    yield row("matmul", torch.matmul, left, right)
    yield row("linear", F.linear, left, Input((500, COLUMNS)), Input((500,)))
    yield row("tensordot", torch.tensordot, left, right, 1)
    yield row("einsum", torch.einsum, "bij,bkj->bik", *[Input((n // 80, 128, 128))] * 2)
    yield row("vecdot", torch.linalg.vecdot, x, x)


def rising_keys(shape: tuple[int, ...]) -> Any:
    """One place in each thousand."""
    return torch.arange(shape[0]) * 1000 + torch.randint(1000, shape)


def lookup(keys: Any, values: Any, wanted: Any) -> Any:
    places = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
    return torch.where(keys[places] == wanted, values[places], 0)


def combine(a_keys: Any, a: Any, b_keys: Any, b: Any) -> Any:
    sizes = (len(a) * 1000,)
    pair = [
        torch.sparse_coo_tensor(keys[None], values, sizes, is_coalesced=True)
        for keys, values in [(a_keys, a), (b_keys, b)]
    ]
    return lambda: operator.add(*pair).values()


def merged_values(*entries: tenon.Tensor) -> Any:
    values, _, count = tenon.op("sparse_combine")(*entries)
    return values[: int(count)]


def sparse_product(keys: Any, values: Any, dense: Any) -> Any:
    places = torch.stack([keys // len(dense), keys % len(dense)])
    shape = (len(keys) // 100, len(dense))
    matrix = torch.sparse_coo_tensor(places, values, shape, is_coalesced=True).to_sparse_csr()
    return partial(torch.matmul, matrix, dense)


def sparse(n: int) -> Iterator[Row]:
    count = n * 125
    keys, values = Input((count,), rising_keys), Input((count,))
    yield row("sparse_lookup", lookup, keys, values, keys)
    merge = row("sparse_combine", Prepared(combine), keys, values, keys, values)
    yield replace(merge, own=merged_values)
    dense = Input((100_000, 16))
    yield row("sparse_matmul", Prepared(sparse_product), keys, values, dense, rows=count // 100)


GROUPS = [unary, binary, making, random, views, copies, folds, order, indexing, products, sparse]
