"""Beside PyTorch: shared memory, one process, and the same arguments for the same functions."""

import gc
import re
import runpy
from pathlib import Path
from typing import Any

import pytest
from arrays import ALL, run_python

import tenon
from tenon import testing

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
functional = torch.nn.functional
ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("dtype", [*ALL, "float16", "bfloat16"])
@pytest.mark.parametrize("bring", [tenon.asarray, tenon.from_dlpack])
def test_tensors_go_round_with_no_copy_and_outlive_their_source(bring: Any, dtype: str) -> None:
    source = (torch.arange(12) % 2).reshape(3, 4).to(getattr(torch, dtype)).T[1:]
    expected, address, strides = source.tolist(), source.data_ptr(), source.stride()
    x = bring(source)
    del source
    gc.collect()
    assert (x.tolist(), x.dtype.name) == (expected, dtype)
    back = torch.from_dlpack(x)
    del x
    assert (back.tolist(), back.data_ptr(), back.stride()) == (expected, address, strides)


def test_writes_show_on_both_sides() -> None:
    x = tenon.zeros(3)
    theirs = torch.from_dlpack(x)
    theirs[0] = 1
    x[1] = 2
    del x
    tenon.ones(3)
    assert theirs.tolist() == [1, 2, 0]
    with pytest.raises(tenon.SharingError, match="detach"):
        tenon.asarray(torch.ones(1, requires_grad=True))


@pytest.mark.parametrize("order", ["tenon, torch", "torch, tenon"])
def test_both_work_in_one_process(order: str) -> None:
    program = f"""
        import {order}
        for library in ({order}) * 2:
            x = library.ones((300, 300)).requires_grad_()
            library.softmax(x @ x, -1).sum().backward()
            print(float((x.detach() @ x.detach()).sum()), end=" ")
        try:
            print(torch.from_dlpack(tenon.flip(tenon.arange(3))).tolist())
        except Exception:
            print("refused")"""
    assert re.fullmatch(r"(27000000.0 ){4}(\[2, 1, 0\]|refused)", run_python(program))


def sample(*shape: int) -> Any:
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).requires_grad_()


IMAGES, ROWS, LABELS = sample(2, 4, 7, 6), sample(5, 3), torch.tensor([2, 0, 1, 1, 0])
HEADS, SHARES = sample(2, 2, 5, 4), torch.linspace(0.1, 0.9, 15).reshape(5, 3)
PICKS = torch.tensor([[2, 0]] * 5)
RENAMED = {"attention": "scaled_dot_product_attention", "top_k": "topk", "swap_axes": "swapaxes"}


@pytest.mark.parametrize(
    ("name", "arguments", "keywords"),
    [
        ("linear", (ROWS, sample(2, 3)), {"bias": sample(2)}),
        ("embedding", (LABELS, ROWS, 1), {}),
        ("conv1d", (sample(2, 4, 9), sample(2, 4, 3)), {"padding": "same", "dilation": 2}),
        ("conv2d", (IMAGES, sample(6, 2, 3, 2), sample(6), 2, (1, 0), 1, 2), {}),
        ("max_pool2d", (IMAGES, 3, 2, 1, 1, True), {}),
        ("avg_pool2d", (IMAGES, (3, 2), None, 1, False, False), {}),
        ("layer_norm", (ROWS, (3,), sample(3), sample(3), 0.1), {}),
        ("rms_norm", (ROWS, (3,)), {"weight": sample(3), "eps": 0.1}),
        ("batch_norm", (ROWS, None, None, sample(3), sample(3), True, 0.1, 0.01), {}),
        ("attention", (sample(2, 4, 5, 4), HEADS, HEADS), {"is_causal": True, "enable_gqa": True}),
        ("attention", (HEADS, HEADS, HEADS), {"attn_mask": sample(5, 5), "scale": 0.3}),
        ("cross_entropy", (ROWS, LABELS, SHARES[0]), {"ignore_index": 1, "label_smoothing": 0.1}),
        ("binary_cross_entropy", (SHARES.clone().requires_grad_(), SHARES.flip(0)), {}),
        ("binary_cross_entropy_with_logits", (ROWS, SHARES), {"pos_weight": SHARES[0]}),
        ("mse_loss", (), {"input": ROWS, "target": SHARES, "reduction": "none"}),
        ("l1_loss", (ROWS, SHARES), {"reduction": "sum"}),
        ("dropout", (ROWS, 0.5, False), {}),
        ("pad", (IMAGES, (1, 2, 0, 1), "reflect"), {}),
        ("pad", (ROWS, (1, -1)), {"value": 2.5}),
        ("gelu", (ROWS,), {"approximate": "tanh"}),
        ("softplus", (ROWS, 2, 1), {}),
        ("leaky_relu", (ROWS, 0.2), {}),
        ("log_softmax", (ROWS, 0), {}),
        ("logsumexp", (ROWS, 0, True), {}),
        ("scatter", (ROWS, 1, PICKS, sample(5, 2)), {}),
        ("scatter_add", (ROWS, 1), {"index": PICKS, "src": sample(5, 2)}),
        ("top_k", (ROWS, 2, 0, False), {}),
        ("split", (ROWS, [1, 4]), {}),
        ("flatten", (IMAGES, 1, 2), {}),
        ("swap_axes", (IMAGES, 0, 2), {}),
        ("einsum", ("ij,kj->ik", ROWS, SHARES), {}),
        ("isclose", (ROWS, SHARES, 0.5, 0.1), {}),
        ("fmod", (ROWS,), {"other": SHARES}),
    ],
)
def test_a_function_takes_pytorchs_arguments(name: str, arguments: Any, keywords: Any) -> None:
    values = [*arguments, *keywords.values()]

    def with_tensors(function: Any) -> Any:
        def call(*tensors: Any) -> Any:
            rest = iter(tensors)
            own = [next(rest) if torch.is_tensor(each) else each for each in values]
            named = dict(zip(keywords, own[len(arguments) :], strict=True))
            return function(*own[: len(arguments)], **named)

        return call

    theirs = RENAMED.get(name, name)
    reference = getattr(functional, theirs, None) or getattr(torch, theirs)
    inputs = filter(torch.is_tensor, values)
    testing.assert_matches(with_tensors(getattr(tenon, name)), with_tensors(reference), *inputs)


def test_a_wrong_gradient_fails_the_comparison() -> None:
    with pytest.raises(AssertionError, match="the gradient of input 0"):
        testing.assert_matches(lambda x: x * x.detach(), torch.square, ROWS)


@pytest.mark.parametrize(
    ("rule", "options"),
    [
        ("SGD", {"momentum": 0.8, "nesterov": True}),
        ("Adagrad", {"lr_decay": 0.1, "initial_accumulator_value": 0.2, "eps": 0.01}),
        ("RMSprop", {"alpha": 0.7, "eps": 0.01, "momentum": 0.5, "centered": True}),
        ("Adadelta", {"rho": 0.7, "eps": 0.01}),
        ("Adam", {"betas": (0.7, 0.8), "eps": 0.01}),
        ("AdamW", {"betas": (0.7, 0.8), "eps": 0.01}),
        ("NAdam", {"betas": (0.7, 0.8), "momentum_decay": 0.1, "decoupled_weight_decay": True}),
    ],
)
def test_an_optimiser_takes_pytorchs_steps(rule: str, options: dict[str, Any]) -> None:
    def trained(library: Any, chosen: dict[str, Any]) -> Any:
        x = library.asarray([1.0, -2.0], dtype=library.float64).requires_grad_()
        optimizer = getattr(library.optim, rule)([x], **chosen)
        for _ in range(5):
            optimizer.zero_grad()
            (x**4).sum().backward()
            optimizer.step()
        return x.tolist()

    for chosen in ({}, {"lr": 0.01, "weight_decay": 0.3, **options}):
        assert trained(tenon, chosen) == pytest.approx(trained(torch, chosen), rel=1e-8)


def test_the_example_passes(capsys: pytest.CaptureFixture[str]) -> None:
    runpy.run_path(str(ROOT / "examples/python/check_swiglu.py"), run_name="__main__")
    assert "agrees with PyTorch" in capsys.readouterr().out


def test_the_pages_code_and_table_hold(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/pytorch.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    rows = re.findall(r"^\| `([^`]+)` \| `([^`]+)` \|$", page, re.MULTILINE)
    assert len(rows) > 15
    for theirs, ours in rows:
        function = eval(f"lambda x, i: {ours}", {"tenon": tenon})
        reference = eval(f"lambda x, i: {theirs}", {"torch": torch, "F": functional})
        testing.assert_matches(function, reference, sample(4, 4), torch.tensor([[2, 0]] * 4))
