"""The checker and the profiler. A wrong result raises tenon.CheckError, an AssertionError."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import tenon
from tenon import CheckError, Tensor, _core
from tenon._devices import DeviceLike
from tenon._exchange import ArrayLike, tensor_of

__all__ = [
    "Report",
    "assert_backends_agree",
    "assert_close",
    "assert_matches",
    "assert_op",
    "check",
    "label",
    "profile",
]

Folder = str | os.PathLike[str] | None

FLOAT64_TOLERANCE = 1e-9  # as a share of the largest result
_SHOWN_FAILURES = 5


@dataclass
class Report:
    """How many cases or calls passed, failed, or allowed no conclusion."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0
    text: str = ""

    def __str__(self) -> str:
        return self.text


def _path(folder: Folder) -> str | None:
    return None if folder is None else os.fspath(folder)


# ---- The checker ----


def assert_op(
    name: str,
    *,
    device: DeviceLike = None,
    against: DeviceLike = None,
    seed: int = 0,
    require_kernel: bool = False,
    out: Folder = None,
) -> Report:
    """`tenon check` of one op: on its record's own cases against ref, and its gradients against
    finite differences. With `out`, a folder, the first failure is shrunk and saved there."""
    __tracebackhide__ = True
    total = Report()
    for suite in ("ops", "grads"):
        options = seed % 2**64, require_kernel and suite == "ops", _path(out)
        counts, failures, verdict = _core.run_suite(suite, name, device, against, *options)
        if counts[1]:
            raise CheckError("\n".join([verdict or "", *failures[:_SHOWN_FAILURES]]))
        total.passed += counts[0]
        total.skipped += counts[2]
    if not total.passed:
        raise CheckError(f"{name}: no case allowed a conclusion")
    total.text = f"{name}: {total.passed} cases passed, and {total.skipped} were skipped"
    return total


@contextmanager
def _live(*options: Any) -> Iterator[Report]:
    report = Report()
    _core.start_live_check(*options)
    try:
        yield report
    finally:
        (report.passed, report.failed, report.skipped), report.text = _core.live_check_so_far()
        _core.check_against(_core.setting("TENON_CHECK"))


@contextmanager
def check(
    against: DeviceLike = "ref",
    *,
    ops: str | Sequence[str] | None = None,
    sample: int = 1,
    keep_going: bool = False,
    stop_at_nan: bool = False,
    rerun: bool = False,
    out: Folder = None,
) -> Iterator[Report]:
    """The live check, of all threads' calls in the block. The first that is out of bounds raises
    or, with `keep_going`, the block's end does. So does a block in which nothing was checked."""
    __tracebackhide__ = True
    names = ops if ops is None or isinstance(ops, str) else ",".join(ops)
    oracle = None if against is None else str(against)
    with _live(oracle, names, sample, keep_going, stop_at_nan, rerun, _path(out)) as report:
        yield report
    if report.failed or (not report.passed and oracle != ""):
        raise CheckError(report.text if report.failed else f"nothing was checked\n{report.text}")


def assert_backends_agree(
    function: Callable[..., Tensor],
    *inputs: ArrayLike,
    device: DeviceLike = None,
    against: DeviceLike = None,
) -> str:
    """Runs the function on both devices, each with its own copies of the inputs, and fails unless
    rounding explains how their results differ. Gives the explanation."""
    __tracebackhide__ = True
    return _core.compare_backends(function, tuple(map(tensor_of, inputs)), device, against)


# ---- Against other libraries ----


def _plain(value: ArrayLike, dtype: Any = None) -> Tensor:
    """The values, with no gradient."""
    return tenon.asarray(value.detach() if hasattr(value, "detach") else value, dtype)


def assert_close(
    actual: ArrayLike, expected: ArrayLike, *, rtol: float, atol: float, what: str = "the result"
) -> None:
    """The shapes are equal, and |actual - expected| <= atol + rtol * |expected|. NaN equals NaN."""
    __tracebackhide__ = True
    exact = not any(_plain(each).dtype.kind == "real floating" for each in (actual, expected))
    got = _plain(actual, None if exact else tenon.float64)
    wanted = _plain(expected, None if exact else tenon.float64).to(got.device)
    if got.shape != wanted.shape:
        raise CheckError(f"{what} has shape {got.shape}, and should have {wanted.shape}")
    close = tenon.isclose(got, wanted, rtol, atol, equal_nan=True)
    wrong = got != wanted if exact and not rtol and not atol else ~close
    if count := int(tenon.count_nonzero(wrong)):
        index = tuple(int(each[0]) for each in tenon.nonzero(wrong)) if got.ndim else ()
        raise CheckError(
            f"{what} is wrong in {count} of {got.size} elements, first at {index}: it is "
            f"{got[index].item()!r}, and should be {wanted[index].item()!r} "
            f"(rtol={rtol:.3g}, atol={atol:.3g})"
        )


def _several(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple | list) else [results]


def _is_float(x: Tensor) -> bool:
    return tenon.isdtype(x.dtype, "real floating")


def _cotangents(results: Sequence[Tensor], seed: int) -> list[Tensor]:
    """Random, as ones would hide a gradient that is wrong by a constant in each row. Their few
    digits are exact in every float dtype."""
    state = tenon.generator(seed)
    return [tenon.randint(-64, 65, x.shape, generator=state) / 32 for x in results]


def _run_tenon(function: Any, inputs: Sequence[Any], dtype: Any, seed: int) -> dict[str, Tensor]:
    tensors = [_plain(each).copy() for each in inputs]
    tensors = [x.to(dtype=dtype) if _is_float(x) else x for x in tensors]
    learners = {i: tensors[i].requires_grad_() for i in _learners(inputs)}
    with tenon.enable_grad():
        results = _several(function(*tensors))
        found = {f"result {i}": x for i, x in enumerate(results)}
        pairs = zip(results, _cotangents(results, seed), strict=True)
        terms = [(x * weights.to(x.device, x.dtype)).sum() for x, weights in pairs if _is_float(x)]
        if learners and terms:
            gradients = tenon.grad(sum(terms[1:], terms[0]), learners.values())
            found.update(zip(map(_gradient_name, learners), gradients, strict=True))
    return found


def _learners(inputs: Sequence[Any]) -> list[int]:
    return [i for i, each in enumerate(inputs) if getattr(each, "requires_grad", False)]


def _gradient_name(position: int) -> str:
    return f"the gradient of input {position}"


def _run_reference(reference: Any, inputs: Sequence[Any], seed: int) -> dict[str, Any]:
    """In float64 on the CPU, on arrays of the library that each input came from."""
    torch: Any = sys.modules.get("torch")
    arrays = []
    for each in inputs:
        x = _plain(each)
        x = tenon.asarray(x, tenon.float64 if _is_float(x) else None, device="cpu,ref", copy=True)
        is_torch = torch is not None and isinstance(each, torch.Tensor)
        arrays.append(torch.from_dlpack(x) if is_torch else x.numpy())
    if any(isinstance(inputs[i], Tensor) for i in _learners(inputs)):
        raise tenon.ArgumentError("to compare gradients, give the inputs as PyTorch's tensors")
    learners = {i: arrays[i].requires_grad_() for i in _learners(inputs)}
    results = _several(reference(*arrays))
    found = {f"result {i}": x for i, x in enumerate(results)}
    pairs = zip(results, _cotangents([_plain(x) for x in results], seed), strict=True)
    terms = [
        (x * torch.from_dlpack(weights.to("cpu,ref"))).sum()
        for x, weights in pairs
        if learners and x.is_floating_point()
    ]
    if terms:
        gradients = torch.autograd.grad(sum(terms), [*learners.values()], materialize_grads=True)
        found.update(zip(map(_gradient_name, learners), gradients, strict=True))
    return found


def _compare(actual: dict[str, Tensor], expected: dict[str, Any], share: float | None) -> None:
    """`share` is of the largest finite element. None stands for half the digits of each dtype."""
    __tracebackhide__ = True
    if actual.keys() != expected.keys():
        raise CheckError(f"the function gives {list(actual)}, and the reference {list(expected)}")
    for what, got in actual.items():
        bound = 0.0
        if _is_float(got) and got.size:
            sizes = abs(_plain(expected[what], tenon.float64))
            largest = float(tenon.where(tenon.isfinite(sizes), sizes, 0).max()) if sizes.size else 0
            bound = largest * (tenon.finfo(got).eps ** 0.5 if share is None else share)
        assert_close(got, expected[what], rtol=0, atol=bound, what=what)


def assert_matches(
    function: Callable[..., Any],
    reference: Callable[..., Any],
    *inputs: ArrayLike,
    tolerance: float | None = None,
    seed: int = 0,
) -> None:
    """Holds a function of Tenon's tensors to one of PyTorch's or NumPy's, whose the inputs are.

    Gradients are compared too, for each PyTorch input that requires one. No tolerance need be
    guessed: the two functions are compared in float64, and the run in the inputs' own dtypes is
    held to its rounding bounds by the live check. With a `tolerance`, as a share of the largest
    element, that run is compared with the reference instead.
    """
    __tracebackhide__ = True
    expected = _run_reference(reference, inputs, seed)
    if tolerance is not None:
        _compare(_run_tenon(function, inputs, None, seed), expected, tolerance)
        return
    _compare(_run_tenon(function, inputs, tenon.float64, seed), expected, FLOAT64_TOLERANCE)
    is_oracle = tenon.selected_device().backend == "ref"
    with _live("cpu" if is_oracle else "ref", None, 1, False, False, False, None) as report:
        actual = _run_tenon(function, inputs, None, seed)
    if report.skipped:  # some call has no bound, as when both sides run the same loop on the host
        _compare(actual, expected, None)


# ---- The profiler ----


@contextmanager
def profile(trace: Folder = None) -> Iterator[Report]:
    """Measures all threads' calls in the block. Afterwards the report's text has the tables.
    `trace` names a file for Perfetto."""
    report = Report()
    _core.start_profile(_path(trace))
    try:
        yield report
    finally:
        report.text = _core.end_profile()


@contextmanager
def label(name: str) -> Iterator[None]:
    """Names this thread's calls in the block, for the live check and the profiler. Labels nest."""
    outer = _core.swap_label(name)
    if outer:
        _core.swap_label(f"{outer}.{name}")
    try:
        yield
    finally:
        _core.swap_label(outer)
