"""Optimisers, with the update rules, the arguments and the defaults of torch.optim."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from threading import RLock
from typing import Any, Literal, TypeAlias

from tenon import _core
from tenon._core import Tensor
from tenon._errors import ArgumentError, ArgumentTypeError
from tenon._registry import Path, encoded

__all__ = ["SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "NAdam", "Optimizer", "RMSprop"]

# Tensors, or groups such as {"params": tensors, "lr": 0.1, "weight_decay": 0.0}.
Parameters: TypeAlias = Iterable[Tensor | Mapping[str, Any]]

_DECAYS = ("none", "linear", "cosine")  # tn_decay
_STEPS, _SKIPPED_STEPS, _RATE, _GRADIENT_NORM, _LOSS_SCALE = range(5)  # tn_optimizer_figure


def _listed(parameters: Any) -> tuple[Any, ...]:
    if isinstance(parameters, Tensor | Mapping) or not isinstance(parameters, Iterable):
        kind = type(parameters).__name__
        raise ArgumentTypeError(f"an optimiser takes a list of parameters or groups, not a {kind}")
    return tuple(parameters)


class Optimizer:
    """What every optimiser has. Its state is in tensors, so a compiled function may call
    `zero_grad`, `backward` and `step`."""

    def __init__(self, rule: str, params: Parameters, **options: float) -> None:
        """`options` are in the order of the rule's options in C."""
        given = _listed(params)
        groups = given if given and isinstance(given[0], Mapping) else ({"params": given},)
        self._lock = RLock()
        self._defaults = {name: options[name] for name in ("lr", "weight_decay")}
        tensors, settings = self._read_group(groups[0])
        self._handle = _core.new_optimizer(rule, tensors, *(options | settings).values())
        self._group_count = 1
        for group in groups[1:]:
            self.add_param_group(group)

    def _read_group(self, group: Mapping[str, Any]) -> tuple[tuple[Tensor, ...], dict[str, float]]:
        known = {"params", *self._defaults}
        if not isinstance(group, Mapping) or "params" not in group or not known >= set(group):
            raise ArgumentError(
                "a group is a dict of 'params', and perhaps 'lr' and 'weight_decay'"
            )
        tensors = group["params"]
        settings = {name: group.get(name, value) for name, value in self._defaults.items()}
        return (tensors,) if isinstance(tensors, Tensor) else _listed(tensors), settings

    def _call(self, function: Any, *arguments: object) -> Any:
        with self._lock:
            return function(self._handle, *arguments)

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """More parameters, which may have an `lr` and a `weight_decay` of their own."""
        tensors, settings = self._read_group(param_group)
        with self._lock:
            self._call(_core.add_group, tensors, *settings.values())
            self._group_count += 1

    # ---- A step ----

    def zero_grad(self) -> None:
        """Forgets the parameters' gradients."""
        self._call(_core.zero_grad)

    def backward(self, loss: Tensor, parts: int = 1, retain_graph: bool = False) -> None:
        """`loss.backward()`, times the loss scale and over the number of parts of a batch."""
        self._call(_core.optimizer_backward, loss, parts)
        if not retain_graph:
            _core.release_saved(loss)

    def step(self) -> None:
        """Updates, in place, each parameter that has a gradient."""
        self._call(_core.step)

    # ---- Setting up. A compiled function keeps the set-up of its trace, bar the rates. ----

    def get_lr(self, group: int = 0) -> float:
        """The rate of one group, before the schedule's factor."""
        return float(self._call(_core.group_rate, group))

    def set_lr(self, lr: float, group: int | None = None) -> None:
        """The rate of one group, or of all, before the schedule's factor."""
        self._call(_core.set_rate, lr, *(() if group is None else (group,)))

    def set_schedule(
        self,
        decay: Literal["none", "linear", "cosine"] = "none",
        *,
        warmup_steps: int = 0,
        total_steps: int = 0,
        first_factor: float = 0.0,
        last_factor: float = 0.0,
    ) -> None:
        """A factor on every rate. It rises in a line from `first_factor` to 1 at `warmup_steps`,
        then decays to `last_factor` at `total_steps`."""
        if decay not in _DECAYS:
            raise ArgumentError(f"the decay must be one of {_DECAYS}, not {decay!r}")
        plan = warmup_steps, total_steps, first_factor, last_factor
        self._call(_core.set_schedule, _DECAYS.index(decay), *plan)

    def set_clipping(self, *, norm: float | None = None, value: float | None = None) -> None:
        """Limits the 2-norm of all gradients together, or each element, or neither."""
        if norm is not None and value is not None:
            raise ArgumentError("clipping is by norm or by value, not both")
        kind = 1 if norm is not None else 2 if value is not None else 0  # tn_clipping
        self._call(_core.set_clipping, kind, norm or value or 0.0)

    def scale_loss(
        self,
        init_scale: float = 65536.0,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
    ) -> None:
        """For float16, as PyTorch's GradScaler. Call the optimiser's `backward` from now on."""
        self._call(_core.scale_loss, init_scale, growth_factor, backoff_factor, growth_interval)

    # ---- State ----

    @property
    def lr(self) -> float:
        """The first group's rate, before the schedule's factor."""
        return self.get_lr()

    @lr.setter
    def lr(self, lr: float) -> None:
        if self._group_count > 1:  # `lr *= x` would give all of them the first one's rate
            raise ArgumentError(
                f"lr is one rate, and there are {self._group_count} groups; "
                "use set_lr(lr) for all of them, or set_lr(lr, group) for one"
            )
        self.set_lr(lr)

    @property
    def scheduled_lr(self) -> float:
        """The first group's rate for the next step: `lr` times the schedule's factor."""
        return float(self._call(_core.optimizer_figure, _RATE))

    @property
    def steps(self) -> int:
        """Taken so far, skipped ones included."""
        return int(self._call(_core.optimizer_figure, _STEPS))

    @property
    def skipped_steps(self) -> int:
        """Those whose gradient's norm was not finite."""
        return int(self._call(_core.optimizer_figure, _SKIPPED_STEPS))

    @property
    def gradient_norm(self) -> float:
        """That of the latest step, unclipped; 0 unless clipping or the loss scale needed it."""
        return float(self._call(_core.optimizer_figure, _GRADIENT_NORM))

    @property
    def loss_scale(self) -> float:
        return float(self._call(_core.optimizer_figure, _LOSS_SCALE))

    def save(self, path: Path) -> None:
        """The optimiser's state, without the parameters, to a .safetensors file."""
        self._call(_core.checkpoint, encoded(path), True)

    def load(self, path: Path) -> None:
        """The state of an optimiser that was set up as this one is."""
        self._call(_core.checkpoint, encoded(path), False)


class SGD(Optimizer):
    """Gradient descent, with or without momentum."""

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        momentum: float = 0.0,
        *,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(
            "sgd", params, lr=lr, momentum=momentum, weight_decay=weight_decay, nesterov=nesterov
        )


class Adagrad(Optimizer):
    """Steps divided by the root of the sum of all squared gradients."""

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-2,
        lr_decay: float = 0.0,
        weight_decay: float = 0.0,
        initial_accumulator_value: float = 0.0,
        eps: float = 1e-10,
    ) -> None:
        options = {"lr": lr, "lr_decay": lr_decay, "eps": eps, "weight_decay": weight_decay}
        super().__init__("adagrad", params, **options, initial_sum=initial_accumulator_value)


class RMSprop(Optimizer):
    """Steps divided by the root of a running mean of squared gradients."""

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        centered: bool = False,
    ) -> None:
        options = {"lr": lr, "alpha": alpha, "eps": eps, "weight_decay": weight_decay}
        super().__init__("rmsprop", params, **options, momentum=momentum, centered=centered)


class Adadelta(Optimizer):
    """Steps scaled by the ratio of two running means: of squared moves and of squared gradients."""

    def __init__(
        self,
        params: Parameters,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__("adadelta", params, lr=lr, rho=rho, eps=eps, weight_decay=weight_decay)


def _adam_options(lr: float, betas: tuple[float, float], eps: float, decay: float) -> Any:
    if not isinstance(betas, tuple | list) or len(betas) != 2:
        raise ArgumentError(f"betas must be two numbers, not {betas!r}")
    return {"lr": lr, "beta1": betas[0], "beta2": betas[1], "eps": eps, "weight_decay": decay}


class Adam(Optimizer):
    """Running means of the gradient and its square. Weight decay is added to the gradient."""

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__("adam", params, **_adam_options(lr, betas, eps, weight_decay))


class AdamW(Optimizer):
    """Adam, with the weight decay taken off the parameter."""

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
    ) -> None:
        super().__init__("adamw", params, **_adam_options(lr, betas, eps, weight_decay))


class NAdam(Optimizer):
    """Adam with Nesterov's momentum."""

    def __init__(
        self,
        params: Parameters,
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
    ) -> None:
        options = _adam_options(lr, betas, eps, weight_decay)
        options |= {"momentum_decay": momentum_decay, "decoupled": decoupled_weight_decay}
        super().__init__("nadam", params, **options)
