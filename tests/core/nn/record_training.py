"""Writes expected.safetensors. It needs torch and safetensors; the tests need neither."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import nn, optim
from torch.nn import functional
from torch.optim import lr_scheduler

STEPS = 20
SEEDS = range(1, 6)
tensors: dict[str, Any] = {}


def keep(name: str, value: Any) -> None:
    tensors[name] = value.detach().clone().contiguous()


def keep_state(prefix: str, model: Any) -> None:
    for name, value in model.state_dict().items():
        keep(prefix + name, value)


# The names and values are those of the tables in optimizers.c.
RULES: dict[str, tuple[Any, dict[str, Any]]] = {
    "sgd": (optim.SGD, {"lr": 0.1}),
    "sgd_momentum": (optim.SGD, {"lr": 0.1, "momentum": 0.9, "weight_decay": 0.1}),
    "sgd_nesterov": (optim.SGD, {"lr": 0.1, "momentum": 0.9, "nesterov": True}),
    "adagrad": (optim.Adagrad, {}),
    "adagrad_decaying": (
        optim.Adagrad,
        {"lr": 0.1, "lr_decay": 0.05, "weight_decay": 0.1, "initial_accumulator_value": 0.2},
    ),
    "rmsprop": (optim.RMSprop, {}),
    "rmsprop_momentum": (optim.RMSprop, {"momentum": 0.5, "weight_decay": 0.1}),
    "rmsprop_centered": (optim.RMSprop, {"alpha": 0.9, "centered": True}),
    "rmsprop_both": (optim.RMSprop, {"momentum": 0.5, "centered": True}),
    "adadelta": (optim.Adadelta, {}),
    "adadelta_decaying": (optim.Adadelta, {"lr": 2, "rho": 0.8, "eps": 1e-4, "weight_decay": 0.1}),
    "adam": (optim.Adam, {}),
    "adam_decaying": (optim.Adam, {"lr": 0.05, "betas": (0.8, 0.95), "weight_decay": 0.1}),
    "adamw": (optim.AdamW, {}),
    "adamw_decaying": (optim.AdamW, {"lr": 0.05, "betas": (0.8, 0.95), "weight_decay": 0.1}),
    "nadam": (optim.NAdam, {}),
    "nadam_decaying": (optim.NAdam, {"lr": 0.05, "weight_decay": 0.1, "momentum_decay": 0.5}),
    "nadam_decoupled": (
        optim.NAdam,
        {"lr": 0.05, "weight_decay": 0.1, "decoupled_weight_decay": True},
    ),
}


def after_warmup(optimizer: Any, decay: Any) -> Any:
    warmup = lr_scheduler.LinearLR(optimizer, 0.1, 1, 5)
    return lr_scheduler.SequentialLR(optimizer, [warmup, decay], [5])


SCHEDULES: dict[str, Callable[[Any], Any]] = {
    "warmup": lambda o: lr_scheduler.LinearLR(o, 0.1, 1, 5),
    "linear": lambda o: lr_scheduler.LinearLR(o, 1, 0.2, 15),
    "cosine": lambda o: lr_scheduler.CosineAnnealingLR(o, 20, 0.02),
    "warmup_linear": lambda o: after_warmup(o, lr_scheduler.LinearLR(o, 1, 0, 15)),
    "warmup_cosine": lambda o: after_warmup(o, lr_scheduler.CosineAnnealingLR(o, 15)),
}


def descend(seed: int, rule: str, extra: str) -> None:
    """Keeps the 20 losses and then the last parameters, in one vector."""
    x, y = tensors[f"fit.{seed}.x"], tensors[f"fit.{seed}.y"]
    weight, bias = (tensors[f"fit.{seed}.{name}"].clone().requires_grad_() for name in "wb")
    kind, options = RULES[rule]
    groups: list[dict[str, Any]] = [{"params": [weight]}, {"params": [bias]}]
    if extra == "groups":
        groups[1].update(lr=0.01, weight_decay=0.5)
    optimizer = kind(groups, **options)
    schedule = SCHEDULES[extra](optimizer) if extra in SCHEDULES else None
    scaler = torch.amp.GradScaler("cpu", 1024, growth_interval=4, enabled=extra == "scaling")
    losses = []
    for step in range(STEPS):
        optimizer.zero_grad()
        loss = functional.mse_loss(torch.tanh(functional.linear(x, weight, bias)), y)
        losses.append(loss.detach())
        overflows = extra == "scaling" and step in (0, 7, 8)
        scaler.scale(loss * (math.inf if overflows else 1)).backward()
        scaler.unscale_(optimizer)
        if extra in ("clip_norm", "scaling"):
            nn.utils.clip_grad_norm_([weight, bias], 0.2)
        if extra == "clip_value":
            nn.utils.clip_grad_value_([weight, bias], 0.05)
        scaler.step(optimizer)
        scaler.update()
        if schedule:
            schedule.step()
    found = [torch.stack(losses), weight.flatten(), bias, torch.tensor([scaler.get_scale()])]
    keep(f"fit.{seed}.{rule}.{extra}", torch.cat(found))


def optimizers() -> None:
    torch.set_default_dtype(torch.float64)
    for seed in SEEDS:
        torch.manual_seed(seed)
        for name, shape in {"x": (8, 3), "y": (8, 2), "w": (2, 3), "b": (2,)}.items():
            keep(f"fit.{seed}.{name}", torch.randn(shape, dtype=torch.float32).double())
        for rule in RULES:
            descend(seed, rule, "plain")
            if seed == 1:
                descend(seed, rule, "scaling")
        for extra in [*SCHEDULES, "groups", "clip_norm", "clip_value"]:
            descend(seed, "sgd_momentum", extra)
    torch.set_default_dtype(torch.float32)


def language_model(seed: int) -> None:
    torch.manual_seed(seed)
    blocks = [
        nn.TransformerEncoderLayer(12, 3, 16, 0, "gelu", batch_first=True, norm_first=True)
        for _ in range(2)
    ]
    model = nn.ModuleDict(
        {
            "tokens": nn.Embedding(11, 12),
            "blocks": nn.ModuleList(blocks),
            "norm": nn.LayerNorm(12),
            "head": nn.Linear(12, 11, bias=False),
        }
    )
    model.head.weight = model.tokens.weight
    keep_state(f"language.{seed}.model.", model)
    text = torch.randint(11, (4, 9))
    keep(f"language.{seed}.text", text)
    groups = [
        {"params": [p for p in model.parameters() if p.dim() >= 2]},
        {"params": [p for p in model.parameters() if p.dim() < 2], "weight_decay": 0},
    ]
    optimizer = optim.AdamW(groups, lr=0.01, weight_decay=0.1)
    schedule = SCHEDULES["warmup_cosine"](optimizer)
    losses = []
    for _ in range(STEPS):
        x = model.tokens(text[:, :-1])
        for block in blocks:
            x = block(x, nn.Transformer.generate_square_subsequent_mask(8))
        logits = model.head(model.norm(x))
        loss = functional.cross_entropy(logits.flatten(0, 1), text[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        losses.append(loss.detach())
    keep(f"language.{seed}.losses", torch.stack(losses))


def disturbed(model: Any) -> Any:
    """No bias is left at 0, and no norm's weight at 1."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += torch.randn_like(parameter) / 10
    return model


def encoder() -> None:
    torch.manual_seed(0)
    block = disturbed(nn.TransformerEncoderLayer(8, 2, 12, 0, batch_first=True))
    x, seen = torch.randn(2, 5, 8), torch.arange(5) < torch.tensor([[5], [3]])
    keep_state("encoder.model.", block)
    keep("encoder.x", x)
    keep("encoder.seen", seen)
    keep("encoder.y", block(x, src_key_padding_mask=~seen))


def stack() -> None:
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(2, 4, (3, 2), stride=2, padding=1, groups=2),
        nn.BatchNorm2d(4, momentum=0.3),
        nn.Flatten(2),
        nn.Conv1d(4, 3, 2, dilation=2, bias=False),
        nn.Sequential(nn.RMSNorm(10), nn.Linear(10, 5)),
    )
    x = torch.randn(3, 2, 6, 6)
    keep_state("stack.model.", disturbed(model))
    keep("stack.x", x)
    keep("stack.training", model(x))
    keep("stack.evaluating", model.eval()(x))


if __name__ == "__main__":
    optimizers()
    for each in SEEDS:
        language_model(each)
    encoder()
    stack()
    save_file(tensors, Path(__file__).with_name("expected.safetensors"))
