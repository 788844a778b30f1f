"""GPT-2 in PyTorch. gpt_cases.h gives the order of the inputs."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from peer import Run
from torch import Tensor
from torch.nn import functional

Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]  # a block's number, query, key, value


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.linear(x, weight.T, bias)


def norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias)


def logits_of(
    ids: Tensor, first: int, heads: int, parameters: Sequence[Tensor], attend: Attend
) -> Tensor:
    tokens, places = parameters[:2]
    x = functional.embedding(ids, tokens) + places[first : first + ids.shape[1]]
    for block, at in enumerate(range(4, len(parameters), 12)):
        p = parameters[at : at + 12]
        parts = linear(norm(x, *p[0:2]), *p[2:4]).unflatten(2, (3, heads, -1))
        seen = attend(block, *parts.permute(2, 0, 3, 1, 4).unbind())
        x = x + linear(seen.transpose(1, 2).flatten(2), *p[4:6])
        hidden = functional.gelu(linear(norm(x, *p[6:8]), *p[8:10]), approximate="tanh")
        x = x + linear(hidden, *p[10:12])
    return functional.linear(norm(x, *parameters[2:4]), tokens)


def attend_causally(_: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(query, key, value, is_causal=True)


def gpt_loss(windows: Tensor, heads: Tensor, *parameters: Tensor) -> Tensor:
    logits = logits_of(windows[:, :-1], 0, len(heads), parameters, attend_causally)
    return functional.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())


def gpt_next(ids: Tensor, heads: Tensor, caches: list[Tensor], *parameters: Tensor) -> Tensor:
    """The logits after the last id. The caches hold the keys and values of the others."""

    def attend(block: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        keys, values = caches[2 * block : 2 * block + 2]
        keys[:, :, -1:], values[:, :, -1:] = key, value
        return functional.scaled_dot_product_attention(query, keys, values)

    return logits_of(ids[:, -1:], ids.shape[1] - 1, len(heads), parameters, attend)[0, 0]


def decoding(function: Callable[..., Tensor], inputs: list[Tensor]) -> Run:
    ids, heads, *parameters = inputs
    caches: list[Tensor] = []

    def fill(block: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        caches.extend(functional.pad(x, (0, 0, 0, 1)).contiguous() for x in (key, value))
        return attend_causally(block, query, key, value)

    logits_of(ids[:, :-1], 0, len(heads), parameters, fill)
    return partial(torch.no_grad()(function), ids, heads, caches, *parameters)
