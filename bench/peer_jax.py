"""JAX's side of each case, on the CPU. It takes its thread count from the CPU affinity."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from gpt_jax import decoding, gpt_loss, gpt_next, norm
from jax import Array
from peer import Library, Run, serve

Function = Callable[..., Array]


def cross_entropy(logits: Array, labels: Array) -> Array:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], axis=1).mean()


def mlp_loss(parameters: list[Array], x: Array, labels: Array) -> Array:
    x = jax.nn.relu(x @ parameters[0] + parameters[1])
    x = jax.nn.relu(x @ parameters[2] + parameters[3])
    return cross_entropy(x @ parameters[4] + parameters[5], labels)


def cnn_loss(parameters: list[Array], x: Array, labels: Array) -> Array:
    """Channels come last. The kernels' axes are reversed, and so are the images'."""
    x, window = x.transpose(0, 3, 2, 1), (1, 2, 2, 1)
    for weight, bias in (parameters[0:2], parameters[2:4]):
        layouts = ("NHWC", "HWIO", "NHWC")
        x = jax.lax.conv_general_dilated(x, weight, (1, 1), "SAME", dimension_numbers=layouts)
        x = jax.nn.relu(x + bias)
        x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, window, window, "VALID")
    x = jax.nn.relu(x.transpose(0, 3, 2, 1).reshape(len(x), -1) @ parameters[4] + parameters[5])
    return cross_entropy(x @ parameters[6] + parameters[7], labels)


def adamw(state: Any, gradients: list[Array]) -> Any:
    """PyTorch's rule and defaults."""
    parameters, means, squares, count = state
    count += 1
    means = [0.9 * m + 0.1 * g for m, g in zip(means, gradients, strict=True)]
    squares = [0.999 * v + 0.001 * g * g for v, g in zip(squares, gradients, strict=True)]
    rate, scale = 1e-3 / (1 - 0.9**count), jax.lax.rsqrt(1 - 0.999**count)
    parameters = [
        p * (1 - 1e-3 * 1e-2) - rate * m / (jnp.sqrt(v) * scale + 1e-8)
        for p, m, v in zip(parameters, means, squares, strict=True)
    ]
    return parameters, means, squares, count


def inference(function: Function, inputs: list[Array]) -> Run:
    return partial(jax.jit(function), *inputs)


def thousand_calls(function: Function, inputs: list[Array]) -> Run:
    compiled = jax.jit(function)

    def run() -> Array:
        total, term = inputs
        for _ in range(1000):
            total = compiled(total, term)
        return total

    return run


def training(loss_of: Function, inputs: list[Array], transposes: bool = True) -> Run:
    """The first two inputs are data, and the others parameters. JAX keeps weights as (in, out)."""
    parameters = [(value.T if transposes else value).copy() for value in inputs[2:]]
    means, squares = ([jnp.zeros_like(p) for p in parameters] for _ in range(2))
    state = parameters, means, squares, jnp.zeros(())

    @partial(jax.jit, donate_argnums=0)
    def advance(old: Any, *data: Array) -> Any:
        loss, gradients = jax.value_and_grad(loss_of)(old[0], *data)
        return adamw(old, gradients), loss

    def step() -> Any:
        nonlocal state
        state, loss = advance(state, *inputs[:2])
        return loss

    return step


def chain(x: Array, y: Array, z: Array) -> Array:
    return jnp.tanh(x * y + z) * jax.nn.sigmoid(x) + jax.nn.relu(y) / 2


CASES: dict[str, tuple[Callable[..., Any], Callable[[Function, list[Array]], Run]]] = {
    "tiny": (jnp.add, thousand_calls),
    "add": (jnp.add, inference),
    "chain": (chain, inference),
    "transpose": (jnp.transpose, inference),
    "sum0": (lambda x: x.sum(0), inference),
    "softmax": (jax.nn.softmax, inference),
    "layer_norm": (norm, inference),
    "matmul": (jnp.matmul, inference),
    "mlp": (mlp_loss, training),
    "cnn": (cnn_loss, training),
    "gpt_small": (gpt_loss, partial(training, transposes=False)),
    "gpt2": (gpt_loss, partial(training, transposes=False)),
    "gpt2_decode": (gpt_next, decoding),
}

LARGE_RESULTS = ["add", "chain", "transpose", "softmax", "layer_norm", "matmul"]


def into_donated(function: Function, inputs: list[Array]) -> Run:
    """Each result takes the buffer of the last, which spares the page faults."""
    compiled = jax.jit(lambda _, *x: function(*x), donate_argnums=0, keep_unused=True)
    like = jax.eval_shape(function, *inputs)
    result = jnp.zeros(like.shape, like.dtype)

    def run() -> Array:
        nonlocal result
        result = compiled(result, *inputs)
        return result

    return run


def ways(case: str, inputs: list[Array]) -> dict[str, Run]:
    function, runner = CASES[case]
    found = {"jax": runner(function, inputs)}
    if case in LARGE_RESULTS:
        found["jax_out"] = into_donated(function, inputs)
    return found


if __name__ == "__main__":
    # Each call then ends before the next begins, so that a sample is never cut short by overlap.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    version = f"JAX {jax.__version__}"
    serve(Library(version, CASES, lambda array, _: jnp.array(array), ways, jax.block_until_ready))
