"""The examples of the network ops."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from recording import EDGES, R, T, U, example, like, pairs


def windows() -> None:
    like(
        "conv2d",
        F.conv2d,
        R(2, 4, 6, 7),
        R(6, 2, 3, 2),
        R(6),
        stride=[2, 1],
        padding=[1, 2],
        dilation=[1, 2],
        groups=2,
    )
    like("conv2d", F.conv2d, R(2, 4, 4), R(3, 2, 3, 3))
    example(
        "conv2d", partial(F.conv2d, padding="same"), R(1, 2, 4, 5), R(2, 2, 2, 4), padding_same=True
    )
    like(
        "conv1d",
        F.conv1d,
        R(2, 3, 9),
        R(3, 1, 3),
        R(3),
        stride=[2],
        padding=[2],
        dilation=[2],
        groups=3,
    )
    example("conv1d", partial(F.conv1d, padding="same"), R(2, 6), R(1, 2, 4), padding_same=True)
    tied = torch.randint(0, 3, (1, 2, 5, 6)).double()
    tied[0, 0, :3, :3] = -math.inf
    like("max_pool2d", F.max_pool2d, tied, kernel_size=[3], stride=[2], padding=[1])
    like("max_pool2d", F.max_pool2d, R(2, 7, 7), kernel_size=[2, 3], dilation=[2, 1])
    for ceil_mode in [False, True]:
        for kernel, stride, padding in [(2, 2, 1), (3, 2, 1), (2, 3, 0)]:
            shape = {
                "kernel_size": [kernel],
                "stride": [stride],
                "padding": [padding],
                "ceil_mode": ceil_mode,
            }
            like("max_pool2d", F.max_pool2d, R(1, 1, 5, 6), **shape)
            for counts in [False, True]:
                like("avg_pool2d", F.avg_pool2d, R(1, 5, 6), count_include_pad=counts, **shape)
    example("global_avg_pool", partial(F.adaptive_avg_pool2d, output_size=1), R(2, 2, 3, 2))
    example("global_max_pool", partial(F.adaptive_max_pool2d, output_size=1), R(2, 2, 3, 2))


def norms() -> None:
    x = R(3, 2, 4) + 10
    example(
        "layer_norm",
        lambda x, w, b: F.layer_norm(x, (2, 4), w, b),
        x,
        R(2, 4),
        R(2, 4),
        normalized_shape=[2, 4],
    )
    like("layer_norm", F.layer_norm, R(4), normalized_shape=[4], eps=0.1)
    example("rms_norm", lambda x, w: F.rms_norm(x, (4,), w), x * 1e-9, R(4), normalized_shape=[4])
    for training in [False, True]:
        run = partial(F.batch_norm, training=training, momentum=0.3)
        example(
            "batch_norm",
            run,
            x,
            R(2),
            U(2),
            R(2),
            R(2),
            fixed=(1, 2),
            training=training,
            momentum=0.3,
        )
    like("batch_norm", F.batch_norm, R(4, 3), None, None, training=True)


def rotated(x: Any, offset: int, interleaved: bool) -> Any:
    """PyTorch has no such function: each pair, as a complex number, is turned by its angle."""
    half = x.shape[-1] // 2
    angles = torch.outer(
        torch.arange(x.shape[-2]) + float(offset), 10000 ** (-torch.arange(half) / half)
    )
    pairs = torch.complex(*((x[..., ::2], x[..., 1::2]) if interleaved else x.chunk(2, -1)))
    turned = torch.view_as_real(pairs * torch.polar(torch.ones_like(angles), angles))
    return (turned if interleaved else turned.mT).flatten(-2)


def attention() -> None:
    run = F.scaled_dot_product_attention
    q, k, v = R(2, 4, 3, 2), R(2, 2, 5, 2), R(2, 2, 5, 3)
    mask = R(3, 5) > 0
    mask[1] = False
    example("attention", partial(run, enable_gqa=True), q, k, v, mask)
    example("attention", partial(run, enable_gqa=True, scale=0.3), q, k, v, R(4, 1, 5), scale=0.3)
    like("attention", run, R(140, 2), R(135, 2), R(135, 1), is_causal=True)
    shifted = partial(run, attn_mask=torch.ones(3, 5).tril(2).bool())
    example("attention", shifted, q[0, :2], k[0], v[0], is_causal=True, offset=2)
    for interleaved in [False, True]:
        like("rope", rotated, R(2, 3, 6), offset=5, interleaved=interleaved)


def losses() -> None:
    logits, labels, weight = R(4, 3, 2), T([[0, 2], [1, 1], [-100, 0], [2, 1]]), U(3) + 0.5
    for reduction in ["mean", "sum", "none"]:
        like("mse_loss", F.mse_loss, R(2, 3), R(2, 3), reduction=reduction)
        like("l1_loss", F.l1_loss, T([1.0, 2, 3]), T([0.0, 2, 5]), reduction=reduction)
        like("cross_entropy", F.cross_entropy, logits, labels, reduction=reduction)
        smooth: dict[str, Any] = {"reduction": reduction, "label_smoothing": 0.2}
        for target in [labels, U(4, 3, 2).softmax(1)]:
            example(
                "cross_entropy",
                partial(F.cross_entropy, **smooth),
                logits,
                target,
                weight,
                fixed=(2,),
                **smooth,
            )
    like("cross_entropy", F.cross_entropy, R(3), T(1))
    like(
        "cross_entropy", F.cross_entropy, R(3, 3), T([0, 1, 2]), ignore_index=1, label_smoothing=0.1
    )
    example(
        "binary_cross_entropy",
        F.binary_cross_entropy,
        T([0, 1, 0, 0.3]),
        T([0, 0.5, 1, 0.8]),
        U(4),
        fixed=(1, 2),
    )
    example("binary_cross_entropy", F.binary_cross_entropy, U(3), U(3))
    example(
        "binary_cross_entropy_with_logits",
        lambda x, t, w, p: F.binary_cross_entropy_with_logits(x, t, w, pos_weight=p),
        T([0, 800, -800, 0.3]),
        U(4),
        U(4),
        U(4) + 1,
        fixed=(2, 3),
    )


def edge_values() -> None:
    inf, nan = math.inf, math.nan
    rows = T(
        [[1, -inf, 2], [-inf, -inf, -inf], [nan, 0, 1], [inf, 0, 1], [0, 0, 0], [1e9, -1e9, 0]]
    )
    for op in ["softmax", "log_softmax"]:
        example(op, partial(getattr(F, op), dim=1), rows, axis=[1])
    like("cross_entropy", F.cross_entropy, rows, T([1, 0, -100, 1, 2, 1]), reduction="none")
    like("cross_entropy", F.cross_entropy, R(2, 3), T([-100, -100]))
    like("cross_entropy", F.cross_entropy, R(0, 3), T([0])[:0], reduction="sum")
    for op in ["layer_norm", "rms_norm"]:
        like(op, getattr(F, op), rows[[2, 4]], normalized_shape=[3], eps=1e-5)
    like("batch_norm", F.batch_norm, rows[[2, 4]].T, None, None, training=True)
    image = EDGES[-12:].reshape(1, 1, 2, 6)
    like("max_pool2d", F.max_pool2d, image, kernel_size=[2])
    like("avg_pool2d", F.avg_pool2d, image, kernel_size=[2])
    example("global_max_pool", partial(F.adaptive_max_pool2d, output_size=1), image)
    example("global_avg_pool", partial(F.adaptive_avg_pool2d, output_size=1), image)
    like("conv2d", F.conv2d, image, R(1, 1, 2, 2))
    like("conv1d", F.conv1d, image[0], R(1, 2, 2))
    like("linear", F.linear, rows, R(2, 3))
    like("embedding", F.embedding, T([2, 1, 1]), rows)
    for op in ["mse_loss", "l1_loss"]:
        like(op, getattr(F, op), *pairs(T([0, 1, inf, -inf])), reduction="none")
    like(
        "attention",
        F.scaled_dot_product_attention,
        R(6, 2),
        R(3, 2),
        R(3, 2),
        rows.nan_to_num(0, 0, -inf),
    )
    example("dropout", lambda x: F.dropout(x, training=False), EDGES, training=False)
    generator = torch.zeros(2, dtype=torch.uint64)
    for p in [0.0, 1.0]:  # the two that leave nothing to chance
        example("dropout", lambda x, _, p=p: F.dropout(x, p), EDGES, generator, p=p)
        run = partial(F.scaled_dot_product_attention, dropout_p=p)
        given = R(3, 2), R(4, 2), R(4, 2), None, generator
        example("attention_with_dropout", lambda *x, run=run: run(*x[:3]), *given, dropout_p=p)


def backward_of(run: Callable[..., Any], *fillers: Any) -> Callable[..., Any]:
    """From (gradient, inputs...) to the gradients of the inputs, and of `fillers` after them."""

    def backward(grad: Any, *inputs: Any) -> Any:
        inputs = (*inputs, *(x.clone().requires_grad_() for x in fillers))
        return torch.autograd.grad(run(*inputs), inputs, grad, create_graph=True)

    return backward


def inner_ops() -> None:
    """The plain forms that backends claim. A backward op's gradient is a second derivative."""
    aten, x, grad = torch.ops.aten, R(3, 2, 4), R(3, 2, 4)
    for op in ["softmax", "log_softmax"]:
        run = getattr(aten, f"_{op}_backward_data")
        y = getattr(F, op)(x, -1)
        example(f"{op}_backward", lambda g, y, run=run: run(g, y, -1, y.dtype), grad, y)
    norm = backward_of(lambda x, w, b: F.layer_norm(x, (4,), w, b), R(4))
    example("layer_norm_backward", norm, grad, x, R(4), normalized_shape=[4])
    norm = backward_of(lambda x, w: F.rms_norm(x, (4,), w))
    example("rms_norm_backward", norm, grad, x, R(4), normalized_shape=[4])

    def by_batch(x: Any, weight: Any, bias: Any) -> Any:
        return F.batch_norm(x, None, None, weight, bias, training=True)

    example("batch_normalize", by_batch, x, R(2), R(2))
    example("batch_normalize_backward", backward_of(by_batch, R(2)), grad, x, R(2))
    labels = T([1, -100, 3])
    example("label_loss", F.cross_entropy, x[:, 0], labels)
    loss = backward_of(lambda x: F.cross_entropy(x, labels))
    example("label_loss_backward", lambda x, _, g: loss(g, x), x[:, 0], labels, T(0.7))
    example("attention_weights", lambda x, m: (x * 0.3 + m).softmax(-1), x, R(4), scale=0.3)
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        run = backward_of(partial(F.scaled_dot_product_attention, is_causal=True))
        example("attention_backward", run, grad, x, R(3, 5, 4), R(3, 5, 4), is_causal=True)


def inner_windows() -> None:
    image, weight, grad = R(2, 2, 4, 5), R(3, 2, 2, 3), R(2, 3, 3, 3)
    steps: dict[str, Any] = {"stride": [2, 1], "padding": [1, 0], "dilation": [1, 1]}
    geometry = {**steps, "padding": [1, 0, 1, 0], "kernel_size": [2, 3], "input_size": [4, 5]}
    columns = (2, 2, 2, 3, 3, 3)
    example("im2col", lambda x: F.unfold(x, (2, 3), **steps).reshape(columns), image, **geometry)
    example(
        "col2im",
        lambda x: F.fold(x.reshape(2, 12, 9), (4, 5), (2, 3), **steps),
        R(columns),
        **geometry,
    )
    example("convolve", partial(F.conv2d, **steps), image, weight, R(3), **geometry)
    example(
        "convolve_input_grad",
        partial(torch.nn.grad.conv2d_input, image.shape, **steps),
        weight,
        grad,
        **geometry,
    )
    example(
        "convolve_weight_grad",
        lambda x, g: torch.nn.grad.conv2d_weight(x, weight.shape, g, **steps),
        image,
        grad,
        **geometry,
    )
    pool = backward_of(partial(F.max_pool2d, kernel_size=2))
    example("max_pool2d_backward", pool, R(2, 2, 2, 2), image, kernel_size=[2])


GROUPS = [windows, norms, attention, losses, edge_values, inner_ops, inner_windows]
