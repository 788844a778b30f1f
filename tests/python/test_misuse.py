"""No call crashes the interpreter, whatever its arguments are."""

import contextlib
import inspect
import operator
import os
import random
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy
import pytest

import tenon

pytestmark = pytest.mark.filterwarnings("ignore")

CALLS = 3000 if os.environ.get("TENON_TEST_HUGE") else 120
# These change the process for the tests that follow.
LEFT_OUT = {"select_backend", "set_thread_count"}


class Meddler:
    """Gives a tensor a new handle while a call reads its arguments."""

    def __init__(self, victim: tenon.Tensor) -> None:
        self.victim = victim

    def __index__(self) -> int:
        self.victim.requires_grad = not self.victim.requires_grad
        return 1


def tensors() -> list[Any]:
    traced: list[Any] = []
    tenon.compile(lambda x: traced.extend([x, x.shape[0]]), dimensions={"x": "n"})(tenon.ones(2))
    matrix = tenon.ones((2, 2))
    return [
        *(matrix, matrix.T, tenon.ones((1, 2, 2, 2)), tenon.ones(2).requires_grad_()),
        *(
            tenon.asarray([1, 0]),
            tenon.asarray([[-3, 2**50]]),
            tenon.asarray(1),
            tenon.generator(1),
        ),
        *(tenon.asarray([True, False]), tenon.ones(2, dtype="bfloat16"), tenon.zeros((0, 2))),
        *(tenon.ones((1,) * 16), tenon.broadcast_to(0.0, (2, 2)), tenon.ones(2, device="ref")),
        *(matrix.to_sparse(), numpy.ones(2), 0.5, 2, Meddler(matrix), *traced),
    ]


OTHERS: list[Any] = [
    *(None, True, 0, 1, -1, 17, 2**62, -(2**63), 2**64, float("nan"), float("inf"), 1j, ...),
    *((), (1,), (0, 1), (2, 2), (-1, -1), (1,) * 17, (2**62, 2**62), [[1], 2], [None], {}, {1: 2}),
    *("", "mean", "ij->i", "cpu", "\0", "\ud800", "x" * 300, b"\xff", slice(None, None, 0)),
    *(tenon.float16, tenon.uint64, object(), int, numpy.array(["a"]), numpy.array([None])),
]


def callables() -> Iterator[tuple[str, Any]]:
    for name in tenon.op_names():
        if not name.startswith("mpi."):
            yield f"op {name}", tenon.op(name)
    for name, value in inspect.getmembers(tenon):
        if inspect.isfunction(value) and name not in LEFT_OUT and not name.startswith("_"):
            yield name, value
    for name, value in vars(tenon.Tensor).items():
        if name != "__new__" and (callable(value) or inspect.isdatadescriptor(value)):
            yield f"Tensor.{name}", value if callable(value) else value.__get__
    yield "set grad", lambda x, value: vars(tenon.Tensor)["grad"].__set__(x, value)
    yield from (("Adam", tenon.optim.Adam), ("Device", tenon.Device), ("memoryview", memoryview))


def argument_count(function: Any, chance: random.Random) -> int:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return 1
    positional = [each for each in parameters if each.kind <= each.VAR_POSITIONAL]
    if any(each.kind == each.VAR_POSITIONAL for each in positional):
        return chance.randint(1, 4)
    return chance.randint(sum(each.default is each.empty for each in positional), len(positional))


def test_any_arguments_give_a_result_or_an_exception(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(tmp_path)
    results = 0
    for name, function in callables():
        chance, pool = random.Random(name), tensors()
        counts = [argument_count(function, chance) for _ in range(6)]
        for _ in range(CALLS):
            choices = [pool if chance.random() < 0.8**i else OTHERS for i in range(16)]
            arguments = [chance.choice(each) for each in choices[: chance.choice(counts)]]
            try:
                result = function(*arguments)
            except Exception as error:
                assert isinstance(error, tenon.Error) or not name.startswith("op "), name
                assert not isinstance(error, SystemError), name
            else:
                results += 1
                if isinstance(result, tenon.Tensor) and result.size < 1000:
                    with contextlib.suppress(tenon.Error):
                        repr(result)
                        result.sum().backward()
    assert results > 30 * CALLS


def test_a_tensor_cannot_be_made_without_a_handle() -> None:
    with pytest.raises(TypeError):
        tenon.Tensor()
    with pytest.raises(TypeError):
        object.__new__(tenon.Tensor)
    with pytest.raises(TypeError):
        type("Derived", (tenon.Tensor,), {})


def test_threads_share_tensors_optimisers_and_the_generator() -> None:
    x, weight = tenon.ones(2000), tenon.zeros(2000).requires_grad_()
    optimizer = tenon.optim.SGD([weight])
    draws: list[int] = []

    def work() -> None:
        for _ in range(200):
            x.requires_grad = not x.requires_grad
            with contextlib.suppress(tenon.AutogradError):
                operator.add(x * numpy.ones(2000, "float32"), weight).sum().backward()
                optimizer.step()
                optimizer.zero_grad()
            draws.append(tenon.random_bits(2000)[0].item())

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(set(draws)) == 800
