"""A pytest plugin that points a framework's own, unedited tests at one namespace, and logs each outcome.

Tests are logged under names that leave the namespace out, so that two runs can be compared.
"""

import enum
import json
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--suite", required=True)
    parser.addoption("--namespace", required=True)
    parser.addoption("--outcomes", required=True, type=Path, help="where to write a JSON line for each test")
    parser.addoption("--only", type=Path, help="a JSON list of the names of the tests to run")


class Adapter:
    """What every suite shares. A subclass makes its suite use the namespace."""

    def __init__(self, config):
        self.namespace = config.option.namespace
        self.outcomes = config.option.outcomes
        self.only = config.option.only and set(json.loads(config.option.only.read_text()))

    def name_of(self, test):
        return test.nodeid.replace(self.namespace, "xp")

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        ours = [item for item in items if self.namespace in item.name]
        items[:] = [item for item in ours if self.only is None or self.name_of(item) in self.only]

    def pytest_collectreport(self, report):
        if report.failed:
            self.log(report)

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.log(report)

    def log(self, report):
        crash = getattr(report.longrepr, "reprcrash", None)
        message = (crash.message if crash else report.longreprtext) if report.failed else ""
        with self.outcomes.open("a") as file:
            print(json.dumps([self.name_of(report), report.outcome, message]), file=file)


def _override_fixture(metafunc, name, value, *, indirect):
    given = {str(mark.args[0]) for mark in metafunc.definition.iter_markers("parametrize") if mark.args}
    if name in metafunc.fixturenames and name not in given:
        metafunc.definition.add_marker(pytest.mark.parametrize(name, [value], indirect=indirect))


class SciPy(Adapter):
    def __init__(self, config):
        super().__init__(config)
        import scipy.conftest

        scipy.conftest.xp_known_backends.add(self.namespace)

    @pytest.hookimpl(tryfirst=True)
    def pytest_generate_tests(self, metafunc):
        xp = __import__(self.namespace)
        backend = pytest.param(xp, id=self.namespace, marks=pytest.mark.array_api_backends)
        _override_fixture(metafunc, "xp", backend, indirect=True)
        # SciPy's fixture adds a list to `devices()`, which has been a tuple since the 2025 standard.
        devices = [*xp.__array_namespace_info__().devices(), None]
        _override_fixture(metafunc, "devices", pytest.param(devices, id="devices"), indirect=False)


class ScikitLearn(Adapter):
    def __init__(self, config):
        super().__init__(config)
        from sklearn.utils import _array_api as lists

        ours = lists.NamespaceAndDevice(self.namespace, None)
        others = [lists.NamespaceAndDevice("numpy", None), lists.NamespaceAndDevice("torch", "cpu")]
        pairs = [pair for other in others for pair in ((ours, other), (other, ours))]
        lists.yield_namespaces = lambda include_numpy_namespaces=True: iter([self.namespace])
        lists.yield_namespace_device_dtype_combinations = lambda include_numpy_namespaces=True: (
            (self.namespace, None, dtype) for dtype in ("float64", "float32")
        )
        lists.yield_mixed_namespace_input_permutations = lambda: (
            (source, target, f"{source.xp} to {target.xp}") for source, target in pairs
        )


class ArrayApiExtra(Adapter):
    def __init__(self, config):
        super().__init__(config)
        from array_api_extra._lib._backends import Backend

        # Its tests of deprecations count on this setting of the project's, which the wheel leaves out.
        config.addinivalue_line("filterwarnings", "error::DeprecationWarning")
        self.backend = next((each for each in Backend if each.value == self.namespace), None)
        if self.backend is None:
            # An enumeration cannot be extended, so ours borrows its behaviour.
            behaviour = type("Behaviour", (), {"modname": Backend.modname, "like": Backend.like})
            (self.backend,) = enum.Enum("Backend", {"OURS": self.namespace}, type=behaviour)

    @pytest.hookimpl(tryfirst=True)
    def pytest_generate_tests(self, metafunc):
        _override_fixture(metafunc, "library", pytest.param(self.backend, id=self.namespace), indirect=True)


ADAPTERS = {"scipy": SciPy, "sklearn": ScikitLearn, "array_api_extra": ArrayApiExtra}


def pytest_configure(config):
    config.pluginmanager.register(ADAPTERS[config.option.suite](config))
