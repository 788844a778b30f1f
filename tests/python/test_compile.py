"""tenon.compile: what it traces again for, what it takes and gives, and what it refuses."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy
import pytest
from arrays import assert_same, filled

import tenon
from tenon import Tensor


def test_a_chain_is_one_kernel_with_the_eager_bits() -> None:
    def chain(x: Tensor, y: Tensor) -> Tensor:
        return tenon.tanh(x * y + 1) * tenon.sigmoid(x) + tenon.relu(y) / 2

    compiled = tenon.compile(chain)
    for seed in range(3):
        x, y = (tenon.asarray(filled((4, 5), "float32", seed + i)) for i in (0, 10))
        assert_same(compiled(x, y), chain(x, y))
    assert compiled.trace_count == compiled.graph(x, y).stats()["steps"] == 1
    assert "tanh" in str(compiled.graph(x, y))


def test_it_traces_again_for_whatever_the_trace_may_depend_on() -> None:
    scale = tenon.compile(lambda x, factor: x * factor)
    x = tenon.ones(2)
    calls: list[tuple[Any, Any]] = [(x, each) for each in (1, 1.0, True, 0.0, -0.0, tenon.nan, x)]
    others = (
        tenon.ones(3),
        tenon.ones((2, 1)),
        x.to("int32"),
        x.to("ref"),
        x.copy().requires_grad_(),
    )
    calls += [(each, 2) for each in others]
    for _ in range(2):
        for arguments in calls:
            expected = arguments[0] * arguments[1]
            assert repr(scale(*arguments)) == repr(expected)
        assert scale.trace_count == len(calls)
    with tenon.no_grad():
        assert not scale(*calls[-1]).requires_grad and scale.trace_count == len(calls) + 1


def test_only_the_latest_traces_are_kept() -> None:
    add = tenon.compile(lambda x, term: x + term)
    for term in [*range(65), 64, 1, 0]:
        assert add(tenon.zeros(1), term).item() == term
    assert add.trace_count == 66


class Pair(NamedTuple):
    first: Any
    second: Any


def test_arguments_and_results_nest() -> None:
    @tenon.compile
    def swap(pair: Pair, *, table: dict[str, Any]) -> Any:
        return {"pair": Pair(pair.second[0], pair.first + table["term"]), "rest": [None, "text"]}

    for value in (1.0, 2.0):
        found = swap(Pair(numpy.full(1, value), [tenon.asarray(-value)]), table={"term": 10})
        assert found["rest"] == [None, "text"] and isinstance(found["pair"], Pair)
        assert [each.item() for each in found["pair"]] == [-value, value + 10]
    assert swap.trace_count == 1
    with pytest.raises(TypeError, match="a set is none"):
        swap(Pair(1, {2}), table={})


def test_a_named_dimension_varies_with_no_new_trace() -> None:
    def work(xp: Any, x: Any, labels: Any) -> Any:
        rows = x.shape[0]
        picked = x[xp.arange(rows), labels] + xp.full((rows,), 2.0, dtype=x.dtype)
        padded = xp.concat([xp.reshape(x, (rows * 3,)), xp.zeros(rows % 2, dtype=x.dtype)])
        return (
            picked / rows * (2 / rows**0.5 * 0.5),
            padded,
            x[: rows // 2, None],
            xp.where(x > 0, x, 0)[-1],
        )

    compiled = tenon.compile(work, dimensions={"x": "batch", "labels": ["batch"]})
    for rows in (4, 1, 7):
        x = filled((rows, 3), "float32", rows, False)
        labels: Any = numpy.arange(rows) % 3
        assert_same(compiled(tenon, x, labels), work(numpy, x, labels), ulps=4)
    assert compiled.trace_count == 1
    with pytest.raises(ValueError, match="batch"):
        compiled(tenon, x, labels[:2])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x * x.sum().item()", "while tracing"),
        ("x if x.sum() > 0 else -x", "while tracing"),
        ("x[x > 0]", "trace"),
        ("numpy.asarray(x)", "trace"),
        ("x if x.shape[0] > 2 else -x", "named dimension"),
        ("x * len(x)", "named dimension"),
    ],
)
def test_what_a_trace_cannot_see_is_refused(body: str, message: str) -> None:
    with pytest.raises(tenon.Error, match=message):
        tenon.compile(eval(f"lambda x: {body}"), dimensions={"x": "n"})(tenon.ones(3))
    assert (tenon.ones(1) + 1).item() == 2


def test_a_tensor_that_leaves_a_trace_has_no_values() -> None:
    kept: list[Tensor] = []
    tenon.compile(kept.append)(tenon.ones(2))
    assert "traced" in repr(kept[0])
    with pytest.raises(tenon.Error, match="made in a trace"):
        kept[0] + 1


def test_writes_and_draws_happen_at_each_run() -> None:
    count = tenon.zeros(1)

    @tenon.compile
    def step(x: Tensor) -> Tensor:
        count[0] += 1
        x[(x < 0) & numpy.ones(2, bool)] = 0.0
        fresh = tenon.asarray([1, 2])
        fresh += 1
        return tenon.concat([fresh, tenon.uniform(2)])

    x = tenon.asarray([-1.0, 2.0])
    first, second = step(x).tolist(), step(x).tolist()
    assert count.item() == 2 and x.tolist() == [0, 2]
    assert first[:2] == second[:2] == [2, 3] and first[2:] != second[2:]


def test_gradients_flow_through_a_compiled_method_to_inputs_and_captures() -> None:
    class Model:
        weight = tenon.asarray([2.0, 3.0]).requires_grad_()

        @tenon.compile
        def forward(self, x: Tensor) -> Tensor:
            return tenon.compile(tenon.square)(x * self.weight).sum()

    x = tenon.asarray([1.0, 10.0]).requires_grad_()
    gradients = tenon.grad(Model().forward(x), [x, Model.weight])
    assert [each.tolist() for each in gradients] == [[8, 180], [4, 600]]


def test_a_whole_training_step_compiles() -> None:
    def train(prepare: Any) -> list[float]:
        weight = tenon.zeros((3, 2)).requires_grad_()
        optimizer = tenon.optim.AdamW([weight], lr=0.1)

        def step(x: Tensor, labels: Tensor) -> Tensor:
            optimizer.zero_grad()
            loss = tenon.cross_entropy(tenon.linear(x, weight), labels)
            loss.backward()
            optimizer.step()
            return loss

        run = prepare(step)
        return [run(tenon.eye(2), tenon.asarray([2, 0])).item() for _ in range(20)]

    losses = train(tenon.compile)
    assert losses == pytest.approx(train(lambda step: step), rel=1e-5)
    assert losses[0] == pytest.approx(numpy.log(3)) and losses[-1] < 0.1


def test_a_saved_graph_runs_with_its_weights(tmp_path: Path) -> None:
    weight = tenon.asarray([[1.0, 2.0]])
    model = tenon.compile(lambda x: tenon.linear(x, weight), dimensions={"x": "batch"})
    model.graph(tenon.ones((1, 2))).save(tmp_path / "model.safetensors")
    assert tenon.load_graph(tmp_path / "model.safetensors")(tenon.eye(2)).tolist() == [[1], [2]]


def test_a_graphs_inputs_have_the_names_of_their_parameters() -> None:
    def function(images: Any, pair: Any, output0: Any, *rest: Any, mask: Any) -> Any:
        return images + pair[0] + pair[1]["k"] + output0 + rest[0] + mask

    x = tenon.ones(2)
    listing = str(tenon.compile(function).graph(x, (x, {"k": x}, 3), x, x, mask=x))
    names = [line.split('"')[1] for line in listing.splitlines() if "= input" in line]
    assert names == ["images", "input1", "input2", "input3", "input4", "mask"]


def test_threads_share_a_compiled_function() -> None:
    double = tenon.compile(lambda x: x.sum() * 2)
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda i: double(tenon.full(i % 3 + 1, i)).item(), range(200))
        assert list(found) == [2 * i * (i % 3 + 1) for i in range(200)]
