"""Optimisers. test_pytorch.py holds each rule to PyTorch's."""

from pathlib import Path
from typing import Any

import pytest

import tenon
from tenon import optim


def parameter() -> tenon.Tensor:
    return tenon.asarray([3.0, 4.0], dtype=tenon.float64).requires_grad_()


def descend(optimizer: optim.Optimizer, *parameters: tenon.Tensor) -> None:
    """One step, in which each gradient equals its parameter."""
    optimizer.zero_grad()
    optimizer.backward(tenon.stack(parameters).square().sum() / 2)
    optimizer.step()


# The first step from 3, worked out from each rule's formula.
@pytest.mark.parametrize(
    ("rule", "options", "expected"),
    [
        (optim.SGD, {"momentum": 0.5, "nesterov": True, "weight_decay": 1}, 3 - 0.1 * 6 * 1.5),
        (optim.Adagrad, {"initial_accumulator_value": 16, "eps": 1}, 3 - 0.1 * 3 / 6),
        (optim.RMSprop, {"alpha": 0.75, "eps": 0.5}, 3 - 0.1 * 3 / 2),
        (optim.Adadelta, {"rho": 2 / 3, "eps": 1}, 3 - 0.1 * 3 / 2),
        (optim.Adam, {"eps": 2, "weight_decay": 1}, 3 - 0.1 * 6 / 8),
        (optim.AdamW, {"eps": 2, "weight_decay": 1}, 3 * 0.9 - 0.1 * 3 / 5),
        (optim.NAdam, {"betas": (0, 0.5), "eps": 2}, 3 - 0.1 * 3 / 5),
    ],
)
def test_each_rule_gets_its_options(rule: Any, options: dict[str, Any], expected: float) -> None:
    x = parameter()
    descend(rule([x], lr=0.1, **options), x)
    assert x[0].item() == pytest.approx(expected, rel=1e-12)


def test_groups_have_their_own_rates() -> None:
    x, y = parameter(), parameter()
    optimizer = optim.SGD([{"params": [x], "lr": 0.5}, {"params": y}], lr=0.25)
    descend(optimizer, x, y)
    optimizer.set_lr(1, group=1)
    descend(optimizer, x, y)
    assert (x.tolist(), y.tolist(), optimizer.lr, optimizer.steps) == ([0.75, 1], [0, 0], 0.5, 2)
    with pytest.raises(ValueError, match="2 groups"):
        optimizer.lr *= 0.5
    assert (optimizer.get_lr(0), optimizer.get_lr(1)) == (0.5, 1)


def test_the_schedule_clipping_and_the_loss_scale_apply() -> None:
    x = parameter()
    optimizer = optim.SGD([x], lr=1)
    optimizer.set_schedule(warmup_steps=2, first_factor=0.5)
    optimizer.set_clipping(norm=1)
    optimizer.scale_loss(8)
    descend(optimizer, x)
    assert x.tolist() == pytest.approx([2.7, 3.6])
    assert (optimizer.gradient_norm, optimizer.scheduled_lr, optimizer.loss_scale) == (5, 0.75, 8)
    optimizer.lr *= 0.5
    assert (optimizer.lr, optimizer.scheduled_lr) == (0.5, 0.375)


def test_a_saved_state_resumes_the_run(tmp_path: Path) -> None:
    x = parameter()
    first = optim.Adam([x], lr=0.5)
    descend(first, x)
    first.save(tmp_path / "adam.safetensors")
    y = x.detach().copy().requires_grad_()
    second = optim.Adam([y], lr=0.5)
    second.load(tmp_path / "adam.safetensors")
    descend(first, x)
    descend(second, y)
    assert x.tolist() == y.tolist() and second.steps == 2


@pytest.mark.parametrize(
    ("parameters", "options", "message"),
    [
        (parameter(), {}, "a list of parameters"),
        ([tenon.ones(1)], {}, "parameter"),
        ([1.0], {}, "not float"),
        ([parameter()], {"lr": -1}, "rate"),
        ([{"params": [parameter()], "momentum": 0.9}], {}, "a group is"),
    ],
)
def test_a_bad_set_up_is_refused(parameters: Any, options: dict[str, Any], message: str) -> None:
    with pytest.raises(tenon.Error, match=message):
        optim.SGD(parameters, **options)
