"""The sweep's rows for the network ops and the optimisers' steps. A matrix has `n` rows."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from sweep_row import (
    COLUMNS,
    Call,
    Input,
    Prepared,
    Row,
    at_random,
    fractions,
    integers,
    like,
    positive,
    row,
)

RATE = 0.01


def backward_of(run: Callable[..., Any], *fillers: Any) -> Prepared:
    """From (gradient, inputs...) to the gradients of the inputs, and of `fillers` after them. The
    forward pass is not timed, so PyTorch has all that it saves for nothing."""

    def prepare(grad: Any, *given: Any) -> Call:
        inputs = [x.detach().requires_grad_() for x in (*given, *fillers)]
        return partial(torch.autograd.grad, run(*inputs), inputs, grad, retain_graph=True)

    return Prepared(prepare)


def softmaxes(n: int) -> Iterator[Row]:
    x = Input((n, COLUMNS))
    for name in ["softmax", "log_softmax"]:
        run, back = getattr(F, name), getattr(torch, f"_{name}_backward_data")
        y = x.of(lambda shape, run=run: run(torch.randn(shape), -1))  # type: ignore[misc]
        yield row(name, partial(run, dim=-1), x)
        yield row(f"{name}_backward", partial(back, dim=-1, input_dtype=torch.float32), x, y)
    yield row("attention_weights", lambda x: (x * 0.3).softmax(-1), x, scale=0.3)


def norms(n: int) -> Iterator[Row]:
    x, each, width = Input((n, COLUMNS)), Input((COLUMNS,)), [COLUMNS]
    yield row("layer_norm", F.layer_norm, x, width, each, each)
    yield row("rms_norm", F.rms_norm, x, width, each)
    back = backward_of(lambda x, w, b: F.layer_norm(x, width, w, b), torch.zeros(width))
    yield row("layer_norm_backward", back, x, x, each, normalized_shape=width)
    back = backward_of(lambda x, w: F.rms_norm(x, width, w))
    yield row("rms_norm_backward", back, x, x, each, normalized_shape=width)

    def by_batch(x: Any, weight: Any, bias: Any) -> Any:
        return F.batch_norm(x, None, None, weight, bias, training=True)

    images, each = Input((n // 100, 64, 40, 40)), Input((64,))
    yield row("batch_norm", F.batch_norm, images, each, each.of(positive), each, each)
    yield row("batch_normalize", by_batch, images, each, each)
    back = backward_of(by_batch, torch.zeros(64))
    yield row("batch_normalize_backward", back, images, images, each)


def label_loss_backward(logits: Any, labels: Any, grad: Any) -> Call:
    return backward_of(lambda x: F.cross_entropy(x, labels)).prepare(grad, logits)


def losses(n: int) -> Iterator[Row]:
    x, labels = Input((n, COLUMNS)), Input((n,), integers(0, COLUMNS))
    chances = x.of(fractions)
    yield row("mse_loss", F.mse_loss, x, x)
    yield row("l1_loss", F.l1_loss, x, x)
    yield row("binary_cross_entropy", F.binary_cross_entropy, chances, chances)
    yield row("binary_cross_entropy_with_logits", F.binary_cross_entropy_with_logits, x, chances)
    yield row("cross_entropy", F.cross_entropy, x, labels)
    yield row("label_loss", F.cross_entropy, x, labels)
    yield row("label_loss_backward", Prepared(label_loss_backward), x, labels, Input(()))


def rope(x: Any) -> Any:
    half = x.shape[-1] // 2
    angles = torch.outer(torch.arange(x.shape[-2]), 10000 ** (-torch.arange(half) / half))
    (first, second), cos, sin = x.chunk(2, -1), angles.cos(), angles.sin()
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def attention(n: int) -> Iterator[Row]:
    heads, run = Input((n // 800, 4, 256, 64)), F.scaled_dot_product_attention
    three = heads, heads, heads
    yield like("attention", run, *three, is_causal=True)
    back = backward_of(partial(run, is_causal=True))
    yield row("attention_backward", back, heads, *three, is_causal=True)
    yield at_random(like("attention_with_dropout", run, *three, dropout_p=0.1))
    yield row("rope", rope, Input((n // 100, 6, 256, 64)))
    yield row("embedding", F.embedding, Input((n // 10, 40), integers(0, n)), Input((n, 250)))
    cache, new = Input((n // 100, 6, 512, 64), written=True), Input((n // 100, 6, 256, 64))
    places = Input((256,), lambda shape: torch.arange(100, 100 + shape[0]))
    yield row("cache_store", lambda to, at, new: to.index_copy_(2, at, new), cache, places, new)


def convolutions(n: int) -> Iterator[Row]:
    x, weight, bias = Input((n // 400, 32, 32, 32)), Input((32, 32, 3, 3)), Input((32,))
    geometry = {
        "kernel_size": [3, 3],
        "stride": [1, 1],
        "padding": [1, 1, 1, 1],
        "dilation": [1, 1],
        "input_size": [32, 32],
    }
    yield like("conv1d", F.conv1d, Input((n // 400, 64, 1000)), Input((64, 64, 3)), padding=1)
    yield like("conv2d", F.conv2d, x, weight, bias, padding=1)
    yield row("convolve", partial(F.conv2d, padding=1), x, weight, bias, **geometry)
    by_input = partial(torch.nn.grad.conv2d_input, x.shape, padding=1)
    yield row("convolve_input_grad", by_input, weight, x, **geometry)

    def by_weight(x: Any, grad: Any) -> Any:
        return torch.nn.grad.conv2d_weight(x, weight.shape, grad, padding=1)

    def unfold(x: Any) -> Any:
        return F.unfold(x, 3, padding=1).view(columns.shape)

    def fold(x: Any) -> Any:
        return F.fold(x.reshape(len(x), 32 * 9, -1), 32, 3, padding=1)

    columns = Input((n // 400, 32, 3, 3, 32, 32))
    yield row("convolve_weight_grad", by_weight, x, x, **geometry)
    yield row("im2col", unfold, x, **geometry)
    yield row("col2im", fold, columns, **geometry)


def pools(n: int) -> Iterator[Row]:
    x, pooled = Input((n // 100, 64, 40, 40)), Input((n // 100, 64, 20, 20))
    yield row("avg_pool2d", F.avg_pool2d, x, 2)
    yield row("max_pool2d", F.max_pool2d, x, 2)
    back = backward_of(partial(F.max_pool2d, kernel_size=2))
    yield row("max_pool2d_backward", back, pooled, x, kernel_size=2)
    yield row("global_avg_pool", partial(torch.mean, dim=(2, 3), keepdim=True), x)
    yield row("global_max_pool", partial(torch.amax, dim=(2, 3), keepdim=True), x)


def step_of(kind: Any, states: str, **options: Any) -> Prepared:
    """An optimiser's first step on (parameter, gradient, its states and numbers)."""

    def prepare(parameter: Any, grad: Any, *rest: Any) -> Call:
        optimizer = kind([parameter], lr=RATE, **options)
        state = {"step": torch.tensor(0.0), "mu_product": torch.tensor(1.0)}
        state |= zip(states.split(), filter(torch.is_tensor, rest), strict=True)
        parameter.grad, optimizer.state[parameter] = grad, state
        step: Call = optimizer.step
        return step

    return Prepared(prepare)


def updates(n: int) -> Iterator[Row]:
    grad, optim = Input((n, COLUMNS)), torch.optim
    x, squares = grad.to_write(), grad.of(positive).to_write()
    mean = grad.of(lambda shape: fractions(shape) / 2).to_write()
    yield row("sgd_update", step_of(optim.SGD, "", fused=True), x, grad, RATE)
    step = step_of(optim.SGD, "momentum_buffer", momentum=0.9, fused=True)
    yield row("sgd_momentum_update", step, x, grad, RATE, x, momentum=0.9)
    step = step_of(optim.Adagrad, "sum", eps=1e-8, fused=True)
    yield row("adagrad_update", step, x, grad, RATE, squares)
    step = step_of(optim.Adadelta, "square_avg acc_delta", eps=1e-8)
    yield row("adadelta_update", step, x, grad, RATE, squares, squares)
    for form, states, more in [
        ("", "", ()),
        ("_momentum", "momentum_buffer", (x,)),
        ("_centered", "grad_avg", (mean,)),
        ("_centered_momentum", "grad_avg momentum_buffer", (mean, x)),
    ]:
        options = {"centered": "centered" in form, "momentum": 0.9 * ("momentum" in form)}
        step = step_of(optim.RMSprop, f"square_avg {states}", alpha=0.9, **options)
        yield row(f"rmsprop{form}_update", step, x, grad, RATE, squares, *more)
    zero, one = (torch.tensor(value, dtype=torch.float64) for value in (0, 1))
    step = step_of(optim.AdamW, "exp_avg exp_avg_sq", fused=True)
    numbers = map(float, adamw_advance(zero.clone(), one * RATE))
    yield row("adamw_update", step, x, grad, x, squares, *numbers)
    decay = {"weight_decay": 0.01, "decoupled_weight_decay": True}
    step = step_of(optim.NAdam, "exp_avg exp_avg_sq", **decay)
    numbers = map(float, nadam_advance(zero, one * RATE, one))
    yield row("nadam_update", step, x, grad, x, squares, *numbers)


def adagrad_advance(step: Any, rate: Any) -> Any:
    result = rate / (1 + 0.1 * step)
    step += 1
    return result.float()


def adamw_advance(step: Any, rate: Any) -> Any:
    step += 1
    results = rate / (1 - 0.9**step), (1 - 0.999**step).rsqrt(), 1 - 0.01 * rate
    return tuple(x.float() for x in results)


def nadam_advance(step: Any, rate: Any, product: Any) -> Any:
    step += 1
    now, then = (0.9 * (1 - 0.5 * 0.96 ** (0.004 * count)) for count in (step, step + 1))
    product *= now
    results = (
        rate * then / (1 - product * then),
        (1 - 0.999**step).rsqrt(),
        1 - 0.01 * rate,
        rate * (1 - now) / (1 - product),
    )
    return tuple(x.float() for x in results)


def double_fractions(shape: tuple[int, ...]) -> Any:
    return fractions(shape).double()


def advances(n: int) -> Iterator[Row]:
    """An optimiser gives these a few numbers, but they take any shape."""
    x = Input((n // 20, COLUMNS), double_fractions)
    yield row("adagrad_advance", adagrad_advance, x.to_write(), x, lr_decay=0.1)
    yield row("adamw_advance", adamw_advance, x.to_write(), x)
    yield row("nadam_advance", nadam_advance, x.to_write(), x, x.to_write())


GROUPS = [softmaxes, norms, losses, attention, convolutions, pools, updates, advances]
