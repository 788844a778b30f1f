"""Whole programs: the import, memory, the GIL, the pages' code, and the stubs."""

import ast
import re
import sys
import threading
from pathlib import Path

import pytest
from arrays import run_python

import tenon

ROOT = Path(__file__).parents[2]


def blocks_of(page: str) -> list[str]:
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_import_and_a_first_result_bring_nothing_heavy() -> None:
    program = """
        import sys
        earlier = set(sys.modules)
        import tenon
        print((tenon.ones(2) + 1).sum().item(), *set(sys.modules) - earlier)"""
    modules = set(run_python(program).split())
    assert "tenon._core" in modules
    assert not modules & {"numpy", "torch", "inspect", "dataclasses", "json", "re", "typing"}


def test_a_bad_backend_fails_the_first_call_and_not_the_import() -> None:
    program = """
        import tenon
        try:
            tenon.ones(1)
        except tenon.DeviceError as error:
            print(error)
        tenon.select_backend("ref")
        print(tenon.ones(1).device)"""
    printed = run_python(program, TENON_BACKEND="abacus")
    assert "abacus" in printed and printed.endswith("ref:0")


def test_a_hundred_thousand_steps_do_not_grow_in_memory() -> None:
    program = """
        import mmap, numpy, tenon
        w = tenon.zeros((2, 4)).requires_grad_()
        optimizer = tenon.optim.Adam([w])
        batch, labels = numpy.ones((3, 4), "float32"), tenon.asarray([0, 1, 0])
        double = tenon.compile(lambda x: {"x": x * 2})

        def resident_after(steps):
            for step in range(steps):
                x = tenon.from_dlpack(batch) if step % 2 else tenon.asarray(batch)
                optimizer.zero_grad()
                loss = tenon.cross_entropy(tenon.linear(x, w), labels)
                loss.backward()
                optimizer.step()
                if step % 10 == 0:
                    numpy.from_dlpack(w.grad), numpy.asarray(w), loss.item(), x.shape, double(x)
                    try:
                        x[[0, 1], 1:] + x
                    except tenon.Error:
                        pass
            return int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE

        before = resident_after(2000)
        print(resident_after(100_000) - before)"""
    assert int(run_python(program, TENON_THREADS="1")) < 100_000  # a byte a step


@pytest.mark.parametrize(
    "call", ["x @ x", "tenon.exp(x)", "loss.backward(retain_graph=True)", "compiled(x)"]
)
def test_other_threads_run_during_a_long_call(call: str) -> None:
    """With no timed switches, the other thread runs only if this one gives the GIL up."""
    x = tenon.ones((300, 300)).requires_grad_()
    compiled = tenon.compile(lambda x: x @ x)
    names = {"tenon": tenon, "x": x, "loss": (x @ x).sum(), "compiled": compiled}
    code = compile(call, "call", "eval")
    eval(code, names)
    go, ran = threading.Event(), threading.Event()

    def run_when_told() -> None:
        go.wait()
        ran.set()

    other = threading.Thread(target=run_when_told)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(eval(code, names) is ... or ran.is_set() for _ in range(20_000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_a_forked_child_and_an_exit_with_work_in_hand_end_well() -> None:
    program = """
        import os, threading, numpy, tenon
        x = tenon.asarray(numpy.ones((200, 200)))
        kept = numpy.from_dlpack(x), x.__dlpack__(), tenon.compile(lambda y: y + x)
        kept[2](x), x @ x
        if (child := os.fork()) == 0:
            os._exit(int((x @ x + tenon.uniform(1, 0, 0))[0, 0]))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

        def forever():
            while True:
                tenon.exp(numpy.ones(5000))

        threading.Thread(target=forever, daemon=True).start()
        x @ x"""
    assert run_python(program) == "200"


@pytest.mark.parametrize("page", ["docs/python.md", "docs/pytorch.md"])
def test_the_pages_code_runs(page: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    blocks = [block for block in blocks_of(page) if "torch" not in block]
    assert blocks
    run_python("\n".join(blocks))


def test_the_ops_stubs_are_current() -> None:
    printed = run_python((ROOT / "scripts/lib/op_stubs.py").read_text())
    assert printed == (ROOT / "python/tenon/_ops.pyi").read_text().strip(), (
        "run scripts/python-stubs"
    )


def test_the_extensions_stub_names_what_it_has() -> None:
    def names_in(body: list[ast.stmt]) -> set[str]:
        names = {each.name for each in body if isinstance(each, ast.FunctionDef)}
        names |= {ast.unparse(each.target) for each in body if isinstance(each, ast.AnnAssign)}
        return names | {
            ast.unparse(each.targets[0]) for each in body if isinstance(each, ast.Assign)
        }

    module = ast.parse((ROOT / "python/tenon/_core.pyi").read_text()).body
    (tensor,) = (each.body for each in module if isinstance(each, ast.ClassDef))
    functions = {name for name in vars(tenon._core) if name[0].islower()}
    assert functions == {name for name in names_in(module) if name[0].islower()}
    unwritten = {*vars(object), "__module__", "__delitem__", "__buffer__", "__release_buffer__"}
    assert set(vars(tenon.Tensor)) - unwritten == names_in(tensor) - unwritten
