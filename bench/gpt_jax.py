"""GPT-2 in JAX. gpt_cases.h gives the order of the inputs."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from peer import Run

Attend = Callable[[int, Array, Array, Array], Array]  # a block's number, query, key, value


def norm(x: Array, weight: Array, bias: Array) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5) * weight + bias


def logits_of(ids: Array, first: int, heads: int, parameters: list[Array], attend: Attend) -> Array:
    """They are (batch * tokens, vocabulary)."""
    tokens, places = parameters[:2]
    x = (tokens[ids] + places[first : first + ids.shape[1]]).reshape(ids.size, -1)
    for block, at in enumerate(range(4, len(parameters), 12)):
        p = parameters[at : at + 12]
        parts = (norm(x, *p[0:2]) @ p[2] + p[3]).reshape(*ids.shape, 3, heads, -1)
        x = x + attend(block, *jnp.unstack(parts, axis=2)).reshape(x.shape) @ p[4] + p[5]
        x = x + jax.nn.gelu(norm(x, *p[6:8]) @ p[8] + p[9]) @ p[10] + p[11]
    return norm(x, *parameters[2:4]) @ tokens.T


def attend_causally(_: int, query: Array, key: Array, value: Array) -> Array:
    return jax.nn.dot_product_attention(query, key, value, is_causal=True)


def gpt_loss(parameters: list[Array], windows: Array, heads: Array) -> Array:
    logits = logits_of(windows[:, :-1], 0, len(heads), parameters, attend_causally)
    scores = jax.nn.log_softmax(logits)
    return -jnp.take_along_axis(scores, windows[:, 1:].reshape(-1, 1), axis=1).mean()


def gpt_next(
    old: list[Array], ids: Array, heads: Array, *parameters: Array
) -> tuple[list[Array], Array]:
    """The new caches, and the logits after the last id."""
    caches: list[Array] = []

    def attend(block: int, query: Array, key: Array, value: Array) -> Array:
        caches.append(old[2 * block].at[:, -1:].set(key))
        caches.append(old[2 * block + 1].at[:, -1:].set(value))
        return jax.nn.dot_product_attention(query, *caches[-2:])

    return caches, logits_of(ids[:, -1:], ids.shape[1] - 1, len(heads), [*parameters], attend)[0]


def decoding(function: Callable[..., Any], inputs: list[Array]) -> Run:
    ids, heads, *parameters = inputs
    caches: list[Array] = []

    def fill(block: int, query: Array, key: Array, value: Array) -> Array:
        caches.extend(jnp.pad(x, ((0, 0), (0, 1), (0, 0), (0, 0))) for x in (key, value))
        return attend_causally(block, query, key, value)

    logits_of(ids[:, :-1], 0, len(heads), parameters, fill)
    advance = jax.jit(function, donate_argnums=0)

    def step() -> Array:
        nonlocal caches
        caches, logits = advance(caches, *inputs)
        return logits

    return step
