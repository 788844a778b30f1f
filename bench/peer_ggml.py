"""ggml's side of the cases whose ops it has. Usage: peer_ggml.py DEVICE THREADS PREFIX"""

import math
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy
from ggml import Ggml, Tensor
from peer import Library, Run, serve

FLOAT_BYTES = 4


def chain(g: Ggml, x: Tensor, y: Tensor, z: Tensor) -> Tensor:
    gated = g.op("mul", g.op("tanh", g.op("add", g.op("mul", x, y), z)), g.op("sigmoid", x))
    return g.op("add", gated, g.op("scale", g.op("relu", y), 0.5))


def norm(g: Ggml, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return g.op("add", g.op("mul", g.op("norm", x, 1e-5), weight), bias)


def linear(g: Ggml, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return g.op("add", g.op("mul_mat", weight, x), bias)


def gelu(g: Ggml, x: Tensor) -> Tensor:
    """x * sigmoid(x * slope), in vectorised ops. ggml_gelu has only the precision of float16."""
    scale = math.sqrt(8 / math.pi)
    slope = g.op("scale_bias", g.op("sqr", x), 0.044715 * scale, scale)
    return g.op("div", g.op("silu", g.op("mul", x, slope)), slope)


def same_shape(function: Callable[..., Tensor], g: Ggml, inputs: list[Any]) -> dict[str, Run]:
    return {"ggml": g.compile([function(g, *map(g.tensor, inputs))], inputs[0].shape)}


def transpose(g: Ggml, inputs: list[Any]) -> dict[str, Run]:
    result = g.op("cont", g.op("transpose", g.tensor(inputs[0])))
    return {"ggml": g.compile([result], inputs[0].T.shape)}


def sum0(g: Ggml, inputs: list[Any]) -> dict[str, Run]:
    """The gradient of repeating a row is ggml's one sum across rows."""
    row = inputs[0][0]
    return {"ggml": g.compile([g.op("repeat_back", *map(g.tensor, (inputs[0], row)))], row.shape)}


def matmul(g: Ggml, inputs: list[Any]) -> dict[str, Run]:
    """ggml wants the right factor transposed, and is given it so for free."""
    left, right = inputs
    factors = g.tensor(right.T), g.tensor(left)
    return {
        "ggml" if backend == "CPU" else "ggml_blas": g.compile(
            [g.op("mul_mat", *factors)], (len(left), right.shape[1]), backend
        )
        for backend in g.backends
    }


class Gpt:
    """GPT-2 with a KV cache. gpt_cases.h gives the order of the inputs."""

    def __init__(self, g: Ggml, inputs: list[Any]) -> None:
        (self.ids,), heads, *parameters = inputs
        self.g, self.heads = g, len(heads)
        self.vocabulary, self.width = parameters[0].shape
        self.outer = [g.tensor(x) for x in parameters[:4]]
        self.blocks = [
            [g.tensor(x.T) for x in parameters[at : at + 12]]
            for at in range(4, len(parameters), 12)
        ]
        empty = numpy.zeros((len(self.ids), self.width), "float32")
        self.caches = [(g.tensor(empty), g.tensor(empty.T)) for _ in self.blocks]

    def attend(self, parts: Tensor, block: int, first: int, end: int, work: list[Tensor]) -> Tensor:
        """A key is a row of its cache and a value a column, so that both products read rows."""
        g, width, heads, count = self.g, self.width, self.heads, end - first
        size, row, column = width // heads, width * FLOAT_BYTES, len(self.ids) * FLOAT_BYTES
        keys, values = self.caches[block]
        key, value = (g.op("view_2d", parts, width, count, 3 * row, i * row) for i in (1, 2))
        work.append(g.op("cpy", key, g.op("view_2d", keys, width, count, row, first * row)))
        columns = g.op("view_2d", values, count, width, column, first * FLOAT_BYTES)
        work.append(g.op("cpy", g.op("transpose", value), columns))

        def by_head(x: Tensor, tokens: int, stride: int) -> Tensor:
            rows = g.op("view_3d", x, size, heads, tokens, size * FLOAT_BYTES, stride, 0)
            return g.op("permute", rows, 0, 2, 1, 3)

        scores = g.op("mul_mat", by_head(keys, end, row), by_head(parts, count, 3 * row))
        if count > 1:
            scores = g.op("diag_mask_inf", scores, first)
        weights = g.op("soft_max_ext", scores, None, size**-0.5, 0.0)
        past = g.op("view_3d", values, end, size, heads, column, size * column, 0)
        seen = g.op("permute", g.op("mul_mat", past, weights), 0, 2, 1, 3)
        return g.op("cont_2d", seen, width, count)

    def extend(self, first: int, end: int) -> Run:
        """Caches the ids from `first` to `end`, and gives the logits after the last."""
        g = self.g
        work: list[Tensor] = []
        rows = (self.ids[first:end], numpy.arange(first, end))
        tokens, places = (
            g.op("get_rows", table, g.tensor(index.astype("int32")))
            for table, index in zip(self.outer, rows, strict=False)
        )
        x = g.op("add", tokens, places)
        for block, p in enumerate(self.blocks):
            seen = self.attend(linear(g, norm(g, x, *p[0:2]), *p[2:4]), block, first, end, work)
            x = g.op("add", x, linear(g, seen, *p[4:6]))
            hidden = gelu(g, linear(g, norm(g, x, *p[6:8]), *p[8:10]))
            x = g.op("add", x, linear(g, hidden, *p[10:12]))
        last = g.op("view_1d", x, self.width, (end - first - 1) * self.width * FLOAT_BYTES)
        logits = g.op("mul_mat", self.outer[0], norm(g, last, *self.outer[2:4]))
        return g.compile([*work, logits], (self.vocabulary,))


def decoding(g: Ggml, inputs: list[Any]) -> dict[str, Run]:
    model = Gpt(g, inputs)
    cached = len(model.ids) - 1
    model.extend(0, cached)()
    return {"ggml": model.extend(cached, cached + 1)}


CASES: dict[str, Callable[[Ggml, list[Any]], dict[str, Run]]] = {
    "add": partial(same_shape, lambda g, x, y: g.op("add", x, y)),
    "chain": partial(same_shape, chain),
    "transpose": transpose,
    "sum0": sum0,
    "softmax": partial(same_shape, lambda g, x: g.op("soft_max", x)),
    "layer_norm": partial(same_shape, norm),
    "matmul": matmul,
    "gpt2_decode": decoding,
}


def main() -> None:
    g = Ggml(Path(sys.argv[3]), int(sys.argv[2]))

    def ways(case: str, inputs: list[Any]) -> dict[str, Run]:
        g.begin_case()
        return CASES[case](g, inputs)

    serve(Library(g.description(), CASES, lambda array, _: array, ways, id))


if __name__ == "__main__":
    main()
