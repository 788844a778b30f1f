"""What each case should reach, and how much work it is."""

import math
from collections.abc import Callable

# Tenon's time over the fastest peer's, at most. A twin has its case's.
CPU_RATIOS = {
    "tiny": 0.2,
    "add": 1.05,
    "chain": 0.9,
    "transpose": 0.33,
    "sum0": 0.8,
    "softmax": 0.8,
    "layer_norm": 1.05,
    "matmul": 1.05,
    "mlp": 0.75,
    "cnn": 0.5,
    "gpt_small": 0.5,
    "gpt2": 0.7,
    "gpt2_decode": 1.0,
}
GPU_STREAMING = ["add", "chain", "transpose", "sum0", "softmax", "layer_norm"]
GPU_RATIOS = dict.fromkeys(GPU_STREAMING, 1.0) | {"matmul": 1.03, "matmul_bfloat16": 1.03}
GPU_EAGER_RATIOS = {"mlp": 0.33}  # over eager PyTorch's time
COPY_SHARE = 0.85  # at least, for GPU_STREAMING

TWIN_COST = 1.3  # for each unit of work, over the case's, at most
STARTUP_MS = 20
STARTUP_MB = 20
COMPILE_MS = {"gpt2": 300}
MEMORY_RATIO = 0.8  # of PyTorch's, at most
THREAD_GAIN = 1.7  # of two over one, at least
SHARED_SPEED = 0.4  # of each of two processes on the same cores, at least


def mlp_work(batch: int, *widths: int) -> int:
    return batch * sum(a * b for a, b in zip(widths, widths[1:], strict=False))


def cnn_work(batch: int, side: int, first: int, second: int, hidden: int, *_: int) -> int:
    convolutions = 9 * first * (side**2 + second * (side // 2) ** 2)
    return batch * (convolutions + hidden * (second * (side // 4) ** 2 + 10))


def gpt_work(
    batch: int, tokens: int, vocabulary: int, _: int, layers: int, __: int, width: int
) -> int:
    """A token attends to half of the others, on average."""
    return batch * tokens * width * (layers * (12 * width + tokens) + vocabulary)


def decoding_work(
    _: int, cached: int, vocabulary: int, __: int, layers: int, ___: int, width: int
) -> int:
    return width * (layers * (12 * width + 2 * cached) + vocabulary)


# Multiply-adds of the forward pass, or calls, from the sizes in cases.c.
WORK: dict[str, Callable[..., int]] = {
    "tiny": lambda *_: 1000,
    "mlp": mlp_work,
    "cnn": cnn_work,
    "gpt_small": gpt_work,
    "gpt2": gpt_work,
    "gpt2_decode": decoding_work,
}


def units_of_work(case: str, sizes: list[int]) -> int:
    """For the other cases with a target it is the product of their sizes."""
    return WORK[case](*sizes) if case in WORK else math.prod(size for size in sizes if size)
