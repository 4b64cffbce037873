"""The layers, and what importing the package costs."""

import ast
from pathlib import Path

import shadowarray as xp
from tests.support import run_python

PACKAGE = Path(xp.__file__).parent
# A module imports from its own layer and from those after it. Public modules come before them all.
LAYERS = ["_frameworks", "_api", "_graph", "_backends", "_ir", "triton_kernels", "_version"]


def rank(name):
    return LAYERS.index(name) if name in LAYERS else -1


def imported_layers(path):
    package = ("shadowarray", *path.relative_to(PACKAGE).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None)
            start = [
                *(package[: len(package) - level + 1] if level else ()),
                *(module.split(".") if module else ()),
            ]
            for alias in node.names:
                parts = [*start, *alias.name.split("."), ""]
                if parts[0] == "shadowarray":
                    yield parts[1]


def test_imports_point_down():
    paths = list(PACKAGE.rglob("*.py"))
    upward = [
        (str(path.relative_to(PACKAGE)), layer)
        for path in paths
        for layer in imported_layers(path)
        if rank(layer) < rank(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
    ]
    assert "_graph" in set(imported_layers(PACKAGE / "_api" / "array.py"))
    assert upward == []


def test_triton_kernels_stand_alone():
    paths = list((PACKAGE / "triton_kernels").glob("*.py"))
    assert paths
    assert {layer for path in paths for layer in imported_layers(path)} <= {"triton_kernels"}


def test_importing_loads_no_heavy_library():
    script = """
        import sys, shadowarray
        print(sorted({"torch", "triton", "llvmlite", "dask", "scipy"} & set(sys.modules)))
    """
    assert run_python(script) == "[]\n"
