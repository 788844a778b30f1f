"""Hypothesis's settings, the test plugins, and a line for each test that could not run."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from hypothesis import HealthCheck, settings

import tenon

pytest.register_assert_rewrite("standard_cases")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=200 if os.environ.get("TENON_TEST_HUGE") else 20,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def build() -> Path:
    return Path(os.environ["TENON_TEST_BUILD"])


@pytest.fixture
def faulty(build: Path) -> Iterator[tenon.Device]:
    """Selects a device whose memory the host cannot reach. It has no fault unless one is named."""
    tenon.load_plugin(build / "tests/plugins/faulty/faulty.so")
    earlier = tenon.selected_device()
    tenon.select_backend("faulty")
    yield tenon.selected_device()
    tenon.select_backend(earlier)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """In the form that scripts/test gathers."""
    for report in terminalreporter.stats.get("skipped", []):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        terminalreporter.write_line(f"[SKIP] {report.nodeid}: {reason}")
