"""Checks a plugin's op, and its gradients, against a PyTorch function.

Run it with `python check_swiglu.py`, or with `pytest check_swiglu.py`. The op comes with Tenon.
For one of your own, first call tenon.load_plugin("build/acme.so").
"""

import torch

import tenon
from tenon.testing import assert_matches, assert_op

OP = "fused.swiglu"


def reference(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.silu(gate) * up


def test_it_is_the_function_that_pytorch_computes() -> None:
    torch.manual_seed(0)
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        for shape in ((1,), (3, 17), (2, 64, 129)):
            gate = (4 * torch.randn(shape)).to(dtype).requires_grad_()
            up = torch.randn(shape).to(dtype).requires_grad_()
            assert_matches(tenon.op(OP), reference, gate, up)


def test_its_kernel_is_right_on_every_dtype_and_layout() -> None:
    assert_op(OP, require_kernel=True)


if __name__ == "__main__":
    test_it_is_the_function_that_pytorch_computes()
    test_its_kernel_is_right_on_every_dtype_and_layout()
    print(f"{OP} on {tenon.selected_device()} agrees with PyTorch, and so do its gradients")
