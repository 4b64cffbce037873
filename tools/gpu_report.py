"""The pytest plugin of `gpu_check.py`: it keeps the tests that use the device, and notes each outcome at once."""

import os
import re
import textwrap
from pathlib import Path

import pytest

from tools.gpu_check import outcomes_in

# What has most to say about a GPU comes first, in case time runs out.
_FIRST = (
    *(
        "tests/backends/triton",
        "tests/calls",
        "tests/array",
        "conformance/test_linalg",
        "conformance/test_fft",
    ),
    *("tests/namespace", "tests/compiler", "tests/runtime", "tests/subscript", ""),
)
# Some modules of tests also use these, which are too large to bring along.
_OPTIONAL = re.compile(
    r"No module named '(IPython|array_api_extra|dask|distributed|einops|hypothesis|joblib|matplotlib|pandas|scipy"
    r"|opt_einsum|sklearn|threadpoolctl|xarray)[.']"
)


class Notes:
    def __init__(self, path: Path) -> None:
        self._path = path

    def _note(self, outcome: str, report: pytest.TestReport | pytest.CollectReport) -> None:
        details = "" if report.passed else textwrap.indent(report.longreprtext, "    ") + "\n"
        with self._path.open("a") as file:
            file.write(f"{outcome} {report.nodeid}\n{details}")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self._note(report.outcome, report)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._note(report.outcome, report)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--gpu-report", type=Path, help="the file that outcomes are added to")


def pytest_configure(config: pytest.Config) -> None:
    # Workers send their reports to the first process.
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Notes(config.getoption("gpu_report")))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector):
    report = yield
    if report.failed and (missing := _OPTIONAL.search(report.longreprtext)):
        report.outcome, report.longrepr = "skipped", (str(collector.path), 0, f"it needs {missing[1]}")
    return report


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    device, earlier = os.environ["SHADOWARRAY_TEST_DEVICES"], outcomes_in(config.getoption("gpu_report"))
    wanted = [item for item in items if device in item.name.partition("[")[2]]
    items[:] = sorted(
        (item for item in wanted if earlier.get(item.nodeid) != "passed"),
        key=lambda item: [*map(item.nodeid.startswith, _FIRST)].index(True),
    )
