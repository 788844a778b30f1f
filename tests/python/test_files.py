"""Files, and sparse tensors."""

from pathlib import Path

import numpy
import pytest
from arrays import assert_same, filled

import tenon

DATA = filled((3, 4), "float32", 0, False)


def test_numpy_reads_what_tenon_writes_and_the_reverse(tmp_path: Path) -> None:
    tenon.save(tmp_path / "one.npy", tenon.asarray(DATA))
    tenon.save({"a": DATA, "b": [1, 2]}, str(tmp_path / "two.npz"), compress=True)
    assert_same(tenon.asarray(DATA), numpy.load(tmp_path / "one.npy"))
    assert numpy.load(tmp_path / "two.npz")["b"].tolist() == [1, 2]
    numpy.save(tmp_path / "one.npy", DATA.T)
    numpy.savez(tmp_path / "two.npz", only=DATA)
    assert_same(tenon.load(tmp_path / "one.npy"), DATA.T)
    assert_same(tenon.load(tmp_path / "two.npz")["only"], DATA)
    assert_same(tenon.load(tmp_path / "two.npz", "only", dtype="float64"), DATA.astype(float))


def test_loaded_tensors_survive_their_files_being_cut_short(tmp_path: Path) -> None:
    path = tmp_path / "weights.safetensors"
    tenon.save(path, {"é": tenon.ones(5000), "s": tenon.to_sparse(DATA)}, metadata={"step": "3"})
    assert tenon.load_metadata(path) == {"step": "3"}
    assert tenon.load(path, mmap=True)["é"].sum().item() == 5000
    loaded = tenon.load(path)
    path.write_bytes(b"")
    assert loaded["é"].sum().item() == 5000
    assert_same(loaded["s"].to_dense(), DATA)
    with pytest.raises(tenon.FileError, match="weights.safetensors"):
        tenon.load(path)


def test_a_table_takes_its_options(tmp_path: Path) -> None:
    (tmp_path / "t.csv").write_text("a title\n1,5;2\n3;4\n")
    table = tenon.load(tmp_path / "t.csv", delimiter=";", decimal_mark=",", skip_lines=1)
    assert table.tolist() == [[1.5, 2], [3, 4]]


def test_sparse_tensors_add_multiply_and_have_gradients(tmp_path: Path) -> None:
    values = tenon.asarray([1.0, 2.0, 3.0]).requires_grad_()
    x = tenon.sparse([[1, 0, 1], [2, 0, 2]], values, (2, 3))
    assert x.is_sparse and (x * 2 + x).is_sparse and "sparse" in repr(x)
    assert tenon.sparse_coordinates(x).tolist() == [[0, 1], [0, 2]]
    assert tenon.sparse_values(x).tolist() == [2, 4]
    (x @ tenon.asarray([[1.0], [10.0], [100.0]])).sum().backward()
    assert_same(values.grad, numpy.array([100, 1, 100], "float32"))
    tenon.save(tmp_path / "x.mtx", x)
    assert tenon.load(tmp_path / "x.mtx").to_dense().tolist() == [[2, 0, 0], [0, 0, 4]]
    x *= 2
    assert tenon.sparse_values(x).tolist() == [4, 8]
    with pytest.raises(tenon.UnsupportedError, match="tenon.to_dense"):
        numpy.asarray(x)
