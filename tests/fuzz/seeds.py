"""Fills FOLDER/TARGET with the fuzzers' first inputs, from the corpus and the other fixtures.

Each recorded call of the conformance test becomes a replay file and a saved graph.
"""

import json
import math
import shutil
import struct
import sys
from array import array
from pathlib import Path
from typing import Any

TESTS = Path(__file__).resolve().parent.parent
Tensor = tuple[str, list[int], bytes]
FIXTURES = {
    "npy": ["io/fixtures/*.np[yz]"],
    "safetensors": ["io/fixtures/*.safetensors", "formats/*/*.safetensors"],
    "graph": ["formats/*/graph*.safetensors"],
    "replay": ["formats/*/replay*.safetensors"],
    "market": ["sparse/fixtures/*.mtx*"],
    "table": ["io/fixtures/*.txt"],
    "einsum": [],
    "tokenizer": ["examples/gpt2/fixtures/tiny/tokenizer.json"],
}


def read_safetensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    data = path.read_bytes()
    (length,) = struct.unpack_from("<Q", data)
    header, body = json.loads(data[8 : 8 + length]), data[8 + length :]
    metadata = header.pop("__metadata__", {})
    return {
        name: (facts["dtype"], facts["shape"], body[slice(*facts["data_offsets"])])
        for name, facts in header.items()
    }, metadata


def safetensors(tensors: dict[str, Tensor], metadata: dict[str, Any]) -> bytes:
    """Each value of the metadata is written as JSON."""
    tight = json.JSONEncoder(separators=(",", ":")).encode
    texts = {key: tight(value) for key, value in metadata.items()}
    header: dict[str, Any] = {"__metadata__": texts}
    body = b""
    for name, (dtype, shape, data) in tensors.items():
        place = [len(body), len(body) + len(data)]
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": place}
        body += data
    text = tight(header).encode()
    return struct.pack("<Q", len(text)) + text + body


def narrowed(tensor: Tensor) -> Tensor:
    """The fast kernels are for float32."""
    dtype, shape, data = tensor
    return ("F32", shape, array("f", array("d", data)).tobytes()) if dtype == "F64" else tensor


def replay_of(call: dict[str, Any], inputs: list[Tensor | None]) -> bytes:
    views = [
        x
        and {
            "tensor": f"input{i}",
            "shape": x[1],
            "strides": [math.prod(x[1][axis + 1 :]) for axis in range(len(x[1]))],
            "offset": 0,
        }
        for i, x in enumerate(inputs)
    ]
    facts = {"version": 1, "op": call["op"], "attributes": call["attributes"], "inputs": views}
    facts |= {"sums": "any data", "device": "cpu:0", "against": "ref:0"}
    buffers = {f"input{i}": (x[0], [math.prod(x[1])], x[2]) for i, x in enumerate(inputs) if x}
    return safetensors(buffers, {"tenon.replay": facts})


def graph_of(call: dict[str, Any], inputs: list[Tensor | None], results: int) -> bytes:
    """A first input of floats becomes the graph's, and the others are captured."""
    nodes: list[dict[str, Any]] = []
    tensors = {}
    numbers = []
    for i, x in enumerate(inputs):
        numbers.append(len(nodes) if x else None)
        if x and i == 0 and x[0] == "F32":
            nodes.append({"kind": "input", "name": "x", "dtype": "float32", "shape": x[1]})
        elif x:
            nodes.append({"kind": "capture", "tensor": f"capture.{i}"})
            tensors[f"capture.{i}"] = x
        if x:
            nodes[-1] |= {"requires_grad": x[0] == "F32" and results > 0, "results": 1}
    outputs = [{"name": "y", "value": len(nodes) if results else 0}]
    op = {"kind": "op", "name": call["op"], "attributes": call["attributes"]}
    nodes.append(op | {"inputs": numbers, "results": results})
    graph = {"version": 1, "nodes": nodes, "outputs": outputs, "kept": []}
    return safetensors(tensors, {"tenon.graph": graph})


def write_calls(folder: Path) -> None:
    tensors, calls = read_safetensors(TESTS / "conformance/expected.safetensors")
    for name, text in calls.items():
        call = json.loads(text.replace("Infinity", "1e308").replace("NaN", "0.0"))
        given = [tensors.get(f"{name}/input{i}") for i in range(16)]
        while given and not given[-1]:
            given.pop()
        inputs = [x and narrowed(x) for x in given]
        results = sum(f"{name}/output{i}" in tensors for i in range(16))
        if "attributes" in call:
            (folder / "replay" / name).write_bytes(replay_of(call, inputs))
            (folder / "graph" / name).write_bytes(graph_of(call, inputs, results))


def main(folder: Path) -> None:
    for target, patterns in FIXTURES.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for pattern in [*patterns, f"fuzz/corpus/{target}/*"]:
            for path in TESTS.glob(pattern):
                shutil.copyfile(path, folder / target / path.name)
    pair = TESTS / "examples/gpt2/fixtures/two_files"
    parts = [(pair / name).read_bytes() for name in ("vocab.json", "merges.txt")]
    parts += [b'{"aa": 400}', b'{"add_prefix_space": false}']
    (folder / "tokenizer/four_files").write_bytes(b"\f".join(parts))
    write_calls(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
