"""tenon.testing passes what is right, and fails what is wrong."""

import json
from pathlib import Path
from typing import Any

import numpy
import pytest
from arrays import filled, run_python

import tenon
from tenon import testing

DATA = filled((4, 50), "float32", 0, False)


def softmax(x: Any) -> Any:
    return numpy.exp(x) / numpy.exp(x).sum(-1, keepdims=True)


def test_right_ops_pass() -> None:
    assert testing.assert_op("vision.focal_loss").passed > 10
    assert testing.assert_op("equal").passed > 10
    with testing.check(ops=["exp"]) as report:
        tenon.exp(DATA).sum()
    assert (report.passed, report.failed) == (1, 0) and "exp" in str(report)
    assert testing.assert_backends_agree(tenon.softmax, DATA)
    testing.assert_matches(tenon.softmax, softmax, DATA)
    testing.assert_matches(tenon.softmax, softmax, DATA, tolerance=1e-6)


def test_each_assertion_catches_a_faulty_backend(build: Path, tmp_path: Path) -> None:
    program = """
        import sys, numpy, tenon
        from tenon import testing

        def live(x):
            with testing.check(keep_going=True):
                tenon.exp(x)
                print("went on")

        x = numpy.linspace(-1, 1, 9, dtype="float32")
        for assertion in (
            lambda: testing.assert_op("exp", out=sys.argv[1]),
            lambda: live(x),
            lambda: testing.assert_backends_agree(tenon.exp, x),
            lambda: testing.assert_matches(tenon.exp, numpy.exp, x),
        ):
            try:
                assertion()
            except AssertionError as error:
                print("caught", isinstance(error, tenon.Error), "exp" in str(error))
        print(tenon.exp(x).shape)"""
    printed = run_python(
        program,
        tmp_path,
        TENON_PLUGIN_PATH=str(build / "tests/plugins/faulty"),
        TENON_BACKEND="faulty",
        TENON_TEST_FAULT="loose_exp",
    )
    caught = "caught True True"
    assert printed.splitlines() == [caught, "went on", caught, caught, caught, "(9,)"]
    assert list(tmp_path.iterdir())


def test_a_definition_that_is_slightly_off_fails_where_float32_could_not_tell() -> None:
    with pytest.raises(AssertionError, match=r"result 0 is wrong in \d+ of 200 elements"):
        testing.assert_matches(lambda x: tenon.softmax(x) * (1 + 1e-8), softmax, DATA)
    with pytest.raises(AssertionError, match="shape"):
        testing.assert_matches(lambda x: x.sum(0), lambda x: x.sum(1), DATA)
    with pytest.raises(AssertionError, match="is wrong"):
        testing.assert_close([2**62], [2**62 + 1], rtol=0, atol=0)


def test_a_check_of_nothing_fails() -> None:
    with pytest.raises(AssertionError, match="nothing was checked"), testing.check(ops="tanh"):
        tenon.exp(DATA)
    with pytest.raises(tenon.Error, match="absent"):
        testing.assert_op("absent")


def test_the_first_nan_is_named_with_its_label() -> None:
    with pytest.raises(tenon.CheckError, match=r"(?s)log.*outer\.inner"):  # noqa: SIM117
        with testing.check(stop_at_nan=True), testing.label("outer"), testing.label("inner"):
            tenon.log(-tenon.ones(1))
    assert tenon.isnan(tenon.log(-tenon.ones(1)))


def test_an_exception_passes_through_a_comparison() -> None:
    with pytest.raises(ZeroDivisionError):
        testing.assert_backends_agree(lambda x: x * (1 / 0), DATA)
    assert tenon.ones(1).device.name == "cpu:0"


def test_a_profile_lists_ops_and_labels(tmp_path: Path) -> None:
    with testing.profile(tmp_path / "trace.json") as report, testing.label("block"):
        tenon.matmul(DATA, DATA.T)
    assert "matmul" in report.text and "block" in report.text
    assert json.loads((tmp_path / "trace.json").read_text())
