"""The examples of the ops on arrays: element-wise, views, folds, indexing and products."""

import math
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from recording import EDGES, R, T, U, example, like


def elementwise() -> None:
    unary = """negative abs square floor ceil round trunc sqrt exp exp2 expm1 log log2 log10 log1p
        sin cos tan asin acos atan tanh erf relu sigmoid sinh cosh"""
    for op in unary.split():
        example(op, getattr(torch, op), torch.cat([EDGES, R(4)]))
    like("leaky_relu", F.leaky_relu, EDGES, negative_slope=0.2)
    binary: dict[str, Any] = {
        **{
            op: getattr(torch, op)
            for op in [
                "add",
                "subtract",
                "multiply",
                "divide",
                "pow",
                "atan2",
                "fmod",
                "maximum",
                "minimum",
                "not_equal",
                "less",
                "less_equal",
                "greater",
                "greater_equal",
            ]
        },
        "equal": torch.eq,
        "trunc_divide": partial(torch.div, rounding_mode="trunc"),
        "log_base": lambda x, base: x.log() / base.log(),
    }
    few = T([0, 1, -2.5, 2, math.inf, -math.inf, math.nan])
    for op, run in binary.items():
        example(op, run, few.repeat_interleave(len(few)), few.repeat(len(few)))
        example(op, run, U(2, 1) + 1.5, U(3) + 1.5)
    for op in ["and", "or", "xor", "left_shift", "right_shift"]:
        example(f"bitwise_{op}", getattr(torch, f"bitwise_{op}"), T([5, -9, 77]), T([3, 1, 4]))
    example("where", torch.where, R(3) > 0, R(2, 3), R(2, 1))


def more_elementwise() -> None:
    for op in [
        "reciprocal",
        "rsqrt",
        "isnan",
        "isinf",
        "isfinite",
        "logical_not",
        "zeros_like",
        "ones_like",
        "clone",
    ]:
        example("copy" if op == "clone" else op, getattr(torch, op), EDGES)
    example("sign", torch.sign, EDGES[:-1])  # PyTorch gives 0 for NaN, and the standard NaN
    example("astype", lambda x: x.to(torch.int32), EDGES[:-3], dtype="int32")
    finite = EDGES[:-3]  # at the infinities, several of PyTorch's give NaN for the limit
    for op, run in {
        "swish": F.silu,
        "selu": F.selu,
        "mish": F.mish,
        "log_sigmoid": F.logsigmoid,
    }.items():
        example(op, run, finite)
    like("elu", F.elu, finite, alpha=0.7)
    like("softplus", F.softplus, finite, beta=2.0, threshold=5.0)
    for form in ["none", "tanh"]:
        like("gelu", F.gelu, finite, approximate=form)
    example("hard_sigmoid", lambda x: F.relu6(x + 3) / 6, finite, alpha=1 / 6)
    example("hard_swish", F.hardswish, finite, alpha=1 / 6)
    for op in ["logical_and", "logical_or", "logical_xor", "isclose"]:
        example(op, getattr(torch, op), EDGES[:, None], EDGES)
    whole = T([12, -7, 0, 9])[:, None], T([8, -2, 3])
    for op in ["floor_divide", "remainder", "gcd", "lcm"]:
        example(op, getattr(torch, op), *whole)
    example("floor_divide", partial(torch.div, rounding_mode="floor"), R(3, 1) * 9, R(4))
    example("remainder", torch.remainder, R(3, 1) * 9, R(4))
    example("bitwise_invert", torch.bitwise_not, whole[0])
    example("clip", torch.clamp, T([-3.0, 0.5, 4]), T([-1.0]), T([2.0]))
    example("subtract_n", lambda a, b, c: a - b - c, R(2, 1), R(3), R(1))
    example("divide_n", lambda a, b, c: a / b / c, R(2, 1), R(3), R(1))


def making_and_copying() -> None:
    example("arange", lambda: torch.arange(1, 2, 0.3), start=1, stop=2, step=0.3, dtype="float64")
    example("linspace", lambda: torch.linspace(-1, 2, 7), start=-1, stop=2, num=7, dtype="float64")
    example("eye", lambda: torch.eye(2, 3), n_rows=2, n_cols=3, dtype="float64")
    example("full", lambda: torch.full((2,), 0.1), shape=[2], fill_value=0.1, dtype="float64")
    like("one_hot", F.one_hot, T([[2, 0]]), num_classes=3)
    example("tile", lambda x: x.tile(2, 1, 2), R(2, 3), repetitions=[2, 1, 2])
    example("concat", lambda *parts: torch.cat(parts, -1), R(2, 1), R(2, 0), R(2, 3), axis=-1)
    example("stack", lambda *parts: torch.stack(parts, 1), R(2, 3), R(2, 3), axis=1)
    example("split", lambda x: x.split([1, 2], 1), R(2, 3), axis=1, sizes=[1, 2])
    for mode in ["constant", "reflect", "replicate", "circular"]:
        like("pad", F.pad, R(2, 3, 4), pad=[2, 1, 0, 2], mode=mode)
    example("tril", lambda x: x.tril(-1), R(2, 3, 4), k=-1)
    example("triu", lambda x: x.triu(1), R(2, 3, 4), k=1)
    example(
        "slice",
        lambda x: x[1, 1::2],
        R(2, 5),
        kinds=[1, 2],
        starts=[1, 1],
        stops=[0, 5],
        steps=[0, 2],
    )


def more_folds() -> None:
    for op in ["var", "std"]:
        example(op, partial(getattr(torch, op), dim=(0, 2)), R(2, 3, 4), axis=[0, 2], correction=1)
    for op in ["any", "all"]:
        example(
            op, partial(getattr(torch, op), dim=1), T([[0.0, 0], [0, 1], [math.nan, 1]]), axis=[1]
        )
    example(
        "logsumexp", partial(torch.logsumexp, dim=1), T([[900.0, 901], [-math.inf, 1]]), axis=[1]
    )
    example("nonzero", partial(torch.nonzero, as_tuple=True), T([[0, 2, 0], [math.nan, -0.0, 1]]))
    for side in ["left", "right"]:
        like("searchsorted", torch.searchsorted, T([1.0, 3, 3, 7]), T([0.0, 3, 5, 9]), side=side)
    equations: dict[str, Any] = {
        "...ij,...jk->...ik": [(2, 1, 2, 3), (3, 3, 2)],
        "ii->i": [(3, 3)],
        "ij,jk,kl": [(2, 3), (3, 4), (4, 2)],
        "bij,bi->j": [(2, 3, 4), (2, 3)],
    }
    for equation, shapes in equations.items():
        example("einsum", partial(torch.einsum, equation), *map(R, shapes), equation=equation)


def views() -> None:
    x = R(2, 3, 4)
    example("permute_dims", lambda x: x.permute(2, 0, 1), x, axes=[2, 0, 1])
    example("swap_axes", lambda x: x.swapaxes(0, -1), x, axis0=0, axis1=-1)
    example("matrix_transpose", lambda x: x.mT, x)
    example("reshape", lambda x: x.reshape(4, -1), x, shape=[4, -1])
    example("flatten", lambda x: x.flatten(1), x, start_axis=1)
    example("expand_dims", lambda x: x.unsqueeze(-2), x, axis=-2)
    example("squeeze", torch.squeeze, R(1, 3, 1))
    example("flip", lambda x: x.flip(0, 2), x, axis=[0, 2])
    example("unfold", lambda x: x.unfold(1, 2, 1), x, axis=1, size=2, step=1)
    example("broadcast_to", lambda x: x.expand(2, 3, 4), R(3, 1), shape=[2, 3, 4])


def folds() -> None:
    x = T([[1, 3, 3, -2], [0, 2, 0, 5], [4, 0, -1, 2], [-math.inf, 1, 1, 1]])
    runs = {
        "sum": torch.sum,
        "mean": torch.mean,
        "max": torch.amax,
        "min": torch.amin,
        "argmax": torch.argmax,
        "argmin": torch.argmin,
    }
    for op, run in runs.items():
        example(op, partial(run, dim=1, keepdim=True), x, axis=[1], keepdims=True)
        example(op, run, R(2, 3))
    example("prod", partial(torch.prod, dim=1), x[:3], axis=[1])
    for op in ["softmax", "log_softmax"]:
        example(op, partial(getattr(F, op), dim=1), torch.cat([x, x * 500]), axis=[1])
        example(op, partial(getattr(F, op), dim=0), R(3, 2), axis=[0])
    example("cumulative_sum", partial(torch.cumsum, dim=0), R(300, 2), axis=0)
    example("cumulative_sum", partial(torch.cumsum, dim=0), T([1, math.inf, 2, -math.inf, 3]))
    example(
        "cumulative_sum",
        lambda x: F.pad(x.cumsum(1), (1, 0)),
        R(2, 17),
        axis=1,
        include_initial=True,
    )
    for keys in [torch.cat([EDGES, EDGES[:5]])[None], torch.randint(0, 9, (2, 77)).double()]:
        for descending in [False, True]:
            order = partial(torch.sort, stable=True, descending=descending)
            example("sort", lambda x, order=order: order(x)[0], keys, descending=descending)
            example("argsort", lambda x, order=order: order(x)[1], keys, descending=descending)
    for largest in [False, True]:
        example(
            "top_k",
            lambda x, largest=largest: tuple(x.topk(3, 0, largest)),
            R(7, 2),
            k=3,
            axis=0,
            largest=largest,
        )


def indexing_and_products() -> None:
    x, picks = R(3, 4), T([[3, 0], [1, 1], [2, 0]])
    example("take", lambda x, i: x[:, i], x, picks - 2, axis=1)
    example("take_along_axis", partial(torch.take_along_dim, dim=1), x, picks, axis=1)
    example("scatter_add", lambda x, i, u: x.scatter_add(1, i, u), x, picks, R(3, 2), axis=1)
    example("scatter", lambda x, i, u: x.scatter(1, i, u), x, picks[:, :1], R(3, 1), axis=1)
    example("embedding", partial(F.embedding, padding_idx=-3), picks, R(4, 2), padding_idx=[-3])
    for a, b in [
        ((2, 3), (3, 4)),
        ((3,), (2, 3, 4)),
        ((2, 1, 2, 3), (3,)),
        ((2, 1, 2, 3), (3, 3, 2)),
    ]:
        example("matmul", torch.matmul, R(a), R(b))
    example("linear", F.linear, R(2, 2, 3), R(4, 3), R(4))


GROUPS = [
    elementwise,
    more_elementwise,
    making_and_copying,
    views,
    folds,
    more_folds,
    indexing_and_products,
]
