"""Writes expected.safetensors. It needs torch, numpy and safetensors; the tests need none."""

from pathlib import Path

import recording
import rows_arrays
import rows_edges
import rows_network
import rows_sparse
import torch
from safetensors.torch import save_file

if __name__ == "__main__":
    for group in rows_arrays.GROUPS + rows_edges.GROUPS + rows_network.GROUPS + rows_sparse.GROUPS:
        torch.manual_seed(0)  # so that a new example changes no other group
        group()
    save_file(recording.tensors, Path(__file__).with_name("expected.safetensors"), recording.calls)
