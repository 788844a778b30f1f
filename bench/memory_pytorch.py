"""Eager PyTorch's training steps, in a process that holds nothing else, so that its peak memory is
theirs. Usage: memory_pytorch.py THREADS CASE FILE...

It prints a line when it is idle, and one when it has trained. After each it waits for a line.
"""

import ctypes
import sys

import numpy
import torch
from peer_pytorch import CASES, training_in_place


def read_tensor(number: int, description: str) -> torch.Tensor:
    """The array's memory becomes the tensor's, so that loading makes no second copy."""
    dtype, sizes = description.split(":")
    array = numpy.fromfile(str(number), dtype)
    return torch.from_numpy(array.reshape([int(size) for size in sizes.split(",")]))


def pause() -> None:
    print(flush=True)
    sys.stdin.readline()


def main() -> None:
    threads, case, *descriptions = sys.argv[1:]
    torch.set_num_threads(int(threads))
    training_in_place(torch.sum, [], [torch.ones(1)])()  # an optimiser imports much more
    ctypes.CDLL(None).malloc_trim(0)
    pause()
    inputs = [read_tensor(*file) for file in enumerate(descriptions)]
    step = training_in_place(CASES[case][0], inputs[:2], inputs[2:])
    step()
    step()
    pause()


if __name__ == "__main__":
    main()
