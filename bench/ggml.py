"""The few calls of ggml's C API that its peer needs, through ctypes."""

import ctypes
import os
from collections.abc import Callable
from contextlib import ExitStack
from ctypes import c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy

DTYPES = {"float32": 0, "int32": 26}  # enum ggml_type
GRAPH_BYTES = 4 << 20  # for the descriptions of a graph's tensors

Tensor = c_void_p


class ContextOptions(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


class Ggml:
    """The library under `prefix`, with the tensors and graphs of one case."""

    def __init__(self, prefix: Path, threads: int) -> None:
        self.library = ctypes.CDLL(str(prefix / "lib" / "libggml.so"))
        self.threads = threads
        for folder in ("lib", "bin"):  # some builds have a plugin for each instruction set
            self.call("backend_load_all_from_path", os.fsencode(prefix / folder))
        self.backends = {
            name: backend for name in ("CPU", "BLAS") if (backend := self.open_backend(name))
        }
        self.resources = ExitStack()
        self.context = c_void_p()

    def call(self, name: str, *arguments: object, result: Any = c_void_p) -> Any:
        """An int goes as 64 bits, which suits narrower parameters in a register too."""
        function = getattr(self.library, f"ggml_{name}")
        function.restype = result
        kinds: dict[type, Any] = {int: c_int64, float: c_float}
        value = function(*(kinds[type(x)](x) if type(x) in kinds else x for x in arguments))
        return c_void_p(value) if result is c_void_p else value

    def extension(self, backend: c_void_p, name: bytes) -> int:
        registry = self.call("backend_dev_backend_reg", self.call("backend_get_device", backend))
        address: int = self.call("backend_reg_get_proc_address", registry, name).value
        return address

    def open_backend(self, name: str) -> c_void_p:
        backend: c_void_p = self.call("backend_init_by_name", name.encode(), None)
        if backend:
            address = self.extension(backend, b"ggml_backend_set_n_threads")
            ctypes.CFUNCTYPE(None, c_void_p, c_int)(address)(backend, self.threads)
        return backend

    def description(self) -> str:
        """Names the widest instruction set that it was built for, which decides its speed."""
        address = self.extension(self.backends["CPU"], b"ggml_backend_get_features")
        pairs = ctypes.CFUNCTYPE(ctypes.POINTER(c_char_p * 2), c_void_p)(address)(None)
        features = list(takewhile(bool, (pair[0] for pair in pairs)))
        sets = (b"AVX512", b"AVX2", b"AVX", b"SSSE3", b"SSE3", b"NEON")
        widest = next((name for name in sets if name in features), b"no vectors")
        return f"ggml {self.call('version', result=c_char_p).decode()} ({widest.decode()})"

    def new_context(self, size: int) -> c_void_p:
        context: c_void_p = self.call("init", ContextOptions(size, None, True))
        self.resources.callback(self.call, "free", context)
        return context

    def begin_case(self) -> None:
        """Frees all tensors and graphs."""
        self.resources.close()
        self.context = self.new_context(GRAPH_BYTES)

    def op(self, name: str, *arguments: object) -> Tensor:
        """Adds ggml_NAME to the graph that is being built. ggml lists sizes innermost first."""
        tensor: Tensor = self.call(name, self.context, *arguments)
        return tensor

    def tensor(self, array: Any) -> Tensor:
        """A copy, in a buffer of ggml's."""
        context = self.new_context(self.call("tensor_overhead", result=c_size_t))
        sizes = (c_int64 * array.ndim)(*reversed(array.shape))
        tensor: Tensor = self.call(
            "new_tensor", context, DTYPES[array.dtype.name], array.ndim, sizes
        )
        buffer = self.call("backend_alloc_ctx_tensors", context, self.backends["CPU"])
        self.resources.callback(self.call, "backend_buffer_free", buffer)
        self.view(tensor, array.shape, array.dtype)[...] = array
        return tensor

    def view(self, tensor: Tensor, shape: tuple[int, ...], dtype: Any = "float32") -> Any:
        size = self.call("nbytes", tensor, result=c_size_t)
        data = (ctypes.c_char * size).from_address(self.call("get_data", tensor).value)
        return numpy.frombuffer(data, dtype).reshape(shape)

    def compile(
        self, results: list[Tensor], shape: tuple[int, ...], backend: str = "CPU"
    ) -> Callable[[], Any]:
        """Plans standing buffers. A run computes the results in order, and gives the last."""
        graph = self.call("new_graph", self.context)
        self.call("set_output", results[-1])
        for result in results:
            self.call("build_forward_expand", graph, result)
        planner = self.call("gallocr_new", self.call("backend_cpu_buffer_type"))
        self.resources.callback(self.call, "gallocr_free", planner)
        if not self.call("gallocr_alloc_graph", planner, graph, result=c_bool):
            raise MemoryError("ggml cannot allocate the graph's buffers")
        compute, device = self.library.ggml_backend_graph_compute, self.backends[backend]
        last = self.view(results[-1], shape)

        def run() -> Any:
            if status := compute(device, graph):
                raise RuntimeError(f"ggml's graph failed with status {status}")
            return last

        return run
