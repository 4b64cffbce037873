"""A pytest plugin that gives NumPy's unedited test modules our namespace when they import NumPy's."""

import builtins
from pathlib import Path

import shadowarray.numpy  # noqa: F401
from conformance.frameworks.plugin import Adapter

_import = builtins.__import__


def _swapping_import(name, globals=None, locals=None, fromlist=(), level=0):
    is_test = (globals or {}).get("__name__", "").rpartition(".")[2].startswith("test_")
    if not is_test or level or name.partition(".")[0] != "numpy" or "._" in name or ".tests" in name:
        return _import(name, globals, locals, fromlist, level)
    module = _import(f"shadowarray.{name}", globals, locals, fromlist)
    return module if fromlist else module.numpy


class Log(Adapter):
    def __init__(self, config):
        self.outcomes = config.option.outcomes

    def name_of(self, test):
        return test.nodeid

    def pytest_collection_modifyitems(self, items):
        """Every test runs."""


def pytest_addoption(parser):
    parser.addoption("--outcomes", required=True, type=Path, help="where to write a JSON line for each test")


def pytest_configure(config):
    builtins.__import__ = _swapping_import
    config.pluginmanager.register(Log(config))
