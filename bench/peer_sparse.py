"""SciPy's and PyTorch's side of the sparse cases. Usage: peer_sparse.py DEVICE THREADS"""

import operator
import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy
import scipy
import torch
from peer import Library, Run, serve
from scipy.sparse import csr_array, issparse

CASES: dict[str, Callable[[Any, Any], Any]] = {
    "sparse_add": operator.add,
    "sparse_multiply": operator.mul,
    "sparse_matmul": operator.matmul,
    "sparse_matvec": operator.matmul,
}


def load_sparse(values: Any, coordinates: Any, shape: list[int]) -> Any:
    """CSR with 32-bit indices, which is the fastest form in both libraries."""
    return csr_array((values, tuple(coordinates.astype(numpy.int32))), shape=tuple(shape))


def as_pytorch(x: Any) -> Any:
    if not issparse(x):
        return torch.from_numpy(x)
    return torch.sparse_csr_tensor(*map(torch.from_numpy, (x.indptr, x.indices, x.data)), x.shape)


def as_scipy(x: Any) -> Any:
    if not isinstance(x, torch.Tensor):
        return x
    if x.layout == torch.strided:
        return x.numpy()
    x = x.to_sparse_coo().coalesce()
    return load_sparse(x.values().numpy(), x.indices().numpy(), list(x.shape))


def ways(case: str, inputs: list[Any]) -> dict[str, Run]:
    csr = [as_pytorch(x) for x in inputs]
    coo = [x if x.layout == torch.strided else x.to_sparse_coo().coalesce() for x in csr]
    forms = {"scipy": inputs, "pytorch_csr": csr, "pytorch_coo": coo}
    return {name: partial(CASES[case], *operands) for name, operands in forms.items()}


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Sparse")
    torch.set_num_threads(int(sys.argv[2]))
    version = f"SciPy {scipy.__version__}"
    serve(Library(version, CASES, lambda array, _: array, ways, id, load_sparse, as_scipy))
