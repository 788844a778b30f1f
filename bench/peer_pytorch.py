"""PyTorch's side of each case. Usage: peer_pytorch.py DEVICE THREADS"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from gpt_pytorch import decoding, gpt_loss, gpt_next, norm
from peer import Library, Run, serve
from torch import Tensor
from torch.nn import functional

Function = Callable[..., Tensor]


def tiny(total: Tensor, term: Tensor) -> Tensor:
    for _ in range(1000):
        total = total + term
    return total


def mlp_loss(x: Tensor, labels: Tensor, *parameters: Tensor) -> Tensor:
    x = functional.linear(x, parameters[0], parameters[1]).relu()
    x = functional.linear(x, parameters[2], parameters[3]).relu()
    return functional.cross_entropy(functional.linear(x, parameters[4], parameters[5]), labels)


def cnn_loss(x: Tensor, labels: Tensor, *parameters: Tensor) -> Tensor:
    for weight, bias in (parameters[0:2], parameters[2:4]):
        x = functional.max_pool2d(functional.conv2d(x, weight, bias, padding=1).relu(), 2)
    x = functional.linear(x.flatten(1), parameters[4], parameters[5]).relu()
    return functional.cross_entropy(functional.linear(x, parameters[6], parameters[7]), labels)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return functional.silu(gate) * up


def there_and_back(function: Function, inputs: list[Tensor]) -> Run:
    """The last input is the gradient of the result. Gives the gradient of the first."""
    leaves = [value.clone().requires_grad_() for value in inputs[:-1]]
    return lambda: torch.autograd.grad(function(*leaves), leaves, inputs[-1])[0]


def inference(function: Function, inputs: list[Tensor]) -> Run:
    return partial(function, *inputs)


def training(loss_of: Function, inputs: list[Tensor]) -> Run:
    """The first two inputs are data, and the others parameters, which it copies."""
    return training_in_place(loss_of, inputs[:2], [value.clone() for value in inputs[2:]])


def training_in_place(loss_of: Function, data: list[Tensor], parameters: list[Tensor]) -> Run:
    for parameter in parameters:
        parameter.requires_grad_()
    optimizer = torch.optim.AdamW(parameters, fused=True)

    def step() -> Tensor:
        optimizer.zero_grad()
        loss = loss_of(*data, *parameters)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


# The function, how to run it, and whether a compiler has anything to do.
CASES: dict[str, tuple[Function, Callable[[Function, list[Tensor]], Run], bool]] = {
    "copy": (torch.clone, inference, False),
    "tiny": (tiny, inference, False),
    "add": (lambda x, y: x + y, inference, True),
    "chain": (lambda x, y, z: (x * y + z).tanh() * x.sigmoid() + y.relu() / 2, inference, True),
    "transpose": (lambda x: x.T.contiguous(), inference, True),
    "sum0": (lambda x: x.sum(0), inference, True),
    "softmax": (lambda x: x.softmax(-1), inference, True),
    "layer_norm": (norm, inference, True),
    "matmul": (torch.matmul, inference, False),
    "matmul_bfloat16": (torch.matmul, inference, False),
    "mlp": (mlp_loss, training, True),
    "cnn": (cnn_loss, training, True),
    "gpt_small": (gpt_loss, training, True),
    "gpt2": (gpt_loss, training, True),
    "gpt2_decode": (gpt_next, decoding, True),
    "swiglu": (swiglu, inference, True),
    "swiglu_backward": (swiglu, there_and_back, True),
}

# Those whose result is large, with the eager call that fills a standing buffer, if there is one.
# That spares the page faults, as Tenon's pool does. On a GPU, PyTorch has a pool too.
STANDING: dict[str, Function | None] = {
    "add": torch.add,
    "chain": None,
    "transpose": lambda x, out: out.copy_(x.T),
    "softmax": lambda x, out: torch.softmax(x, -1, out=out),
    "layer_norm": None,
    "matmul": torch.matmul,
}


def standing_ways(case: str, inputs: list[Tensor]) -> dict[str, Run]:
    function, _, compiles = CASES[case]
    like = function(*inputs)
    found: dict[str, Run] = {}
    if eager := STANDING[case]:
        found["pytorch_out"] = partial(eager, *inputs, out=torch.zeros_like(like))
    if compiles:
        filling = torch.compile(lambda out, *x: out.copy_(function(*x)), dynamic=False)
        found["pytorch_compiled_out"] = partial(filling, torch.zeros_like(like), *inputs)
    return found


def ways(case: str, inputs: list[Tensor]) -> dict[str, Run]:
    function, runner, compiles = CASES[case]
    found = {"pytorch": runner(function, inputs)}
    if compiles:
        torch.compiler.reset()
        found["pytorch_compiled"] = runner(torch.compile(function, dynamic=False), inputs)
    if case in STANDING and inputs[0].is_cpu:
        found |= standing_ways(case, inputs)
    if case == "gpt2_decode":  # the blocks' weights laid out as torch.nn.Linear has them
        turned = [x.T.contiguous().T if x.dim() == 2 else x for x in inputs[4:]]
        found["pytorch_linear"] = runner(function, inputs[:4] + turned)
    if case == "cnn":
        last = [x.to(memory_format=torch.channels_last) if x.dim() == 4 else x for x in inputs]
        found["pytorch_channels_last"] = runner(function, last)
    return found


def main() -> None:
    device = torch.device(sys.argv[1])
    torch.set_num_threads(int(sys.argv[2]))

    def load(array: Any, dtype: str) -> Tensor:
        return torch.from_numpy(array).view(getattr(torch, dtype)).to(device, copy=True)

    def wait(_: Tensor) -> None:
        if device.type == "cuda":
            torch.cuda.synchronize(device)

    if device.type == "cuda":
        torch.cuda.set_device(device)
    serve(Library(f"PyTorch {torch.__version__}", CASES, load, ways, wait))


if __name__ == "__main__":
    main()
