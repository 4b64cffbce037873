"""The layers, and what importing the package costs."""

import ast
import functools
import graphlib
import re
import sys
from pathlib import Path

import shadowarray as xp
from tests.support import run_python

PACKAGE = Path(xp.__file__).parent
# A module imports from its own layer and from those after it. Public modules come before them all.
LAYERS = [
    "_start", "_runner", "_loops", "_integrations", "_array", "_autodiff", "_controls", "_namespace", "_numpy",
    "_extensions", "_subscript", "_standard", "_calls", "_runtime", "_core", "_compiler", "_backends", "_ir",
    "triton_kernels", "_uninterrupted", "_version",
]  # fmt: skip
# What each layer gives the native core to call or to read.
HOOKS = {
    "_array": "refuse_shuffle",
    "_autodiff": "note",
    "_namespace": "is_library",
    "_numpy": "error_state errors_are_watched getitem setitem taken_back trace uncounted "
    "wanted_warnings warning_settings",
    "_standard": "product_way routine_product sum_of_products",
    "_calls": "route",
    "_runtime": "always_shared audit block carry_out enlist evaluate kernel_of_op plan run_on_numpy share shrink "
    "warn write",
    "_core": "allocate at_offset cast casts cpu cpu_device device dtypes kinds movable profiles report where",
}
HEAVY = {
    "IPython",
    "array_api_compat",
    "dask",
    "einops",
    "llvmlite",
    "ml_dtypes",
    "opt_einsum",
    "pandas",
    "platformdirs",
    "scipy",
    "torch",
    "triton",
    "xarray",
}
# Our own parts that `import shadowarray` leaves until they are needed.
PUT_OFF = {
    "shadowarray._autodiff.tape",
    "shadowarray._backends.cpu.driver",
    "shadowarray._backends.cpu.launcher",
    "shadowarray._backends.cpu.threads",
    "shadowarray._backends.simulated",
    "shadowarray._compiler.binding",
    "shadowarray._demo",
    "shadowarray._runner.compilers",
    "shadowarray._runner.lines",
    "shadowarray._runner.tools",
    "shadowarray._runner.tracing",
    "shadowarray._runtime.gpu_plans",
}
PATHS = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def statements(node, in_function=False):
    """The imports that can run, and whether each is inside a function."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node, in_function
    for_type_checkers = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    for child in node.orelse if for_type_checkers else ast.iter_child_nodes(node):
        yield from statements(child, in_function or isinstance(node, ast.FunctionDef))


def imports_of(path):
    package = path.relative_to(PACKAGE.parent).parts[:-1]
    for node, in_function in statements(ast.parse(path.read_text())):
        start = []
        if isinstance(node, ast.ImportFrom):
            start += package[: len(package) - node.level + 1] if node.level else ()
            start += [node.module] if node.module else ()
        for alias in node.names:
            name = ".".join([*start, alias.name])
            yield name if name in PATHS or not start else ".".join(start), in_function


def modules_named_in(path):
    """Any string that is the name of one of our modules may be imported, but for one that is a `__module__`."""
    tree = ast.parse(path.read_text())
    labels = {
        id(node.value)
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign) and "__module__" in ast.unparse(node.targets[0])
    }
    strings = [
        node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and id(node) not in labels
    ]
    names = {
        name
        for each in strings
        if isinstance(each, str)
        for name in (each, f"shadowarray.{each}" * ("." in each))
    }
    return names & PATHS.keys() - {"shadowarray"}


def hooks_in(path):
    calls = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)]
    return {each.arg for call in calls if ast.unparse(call.func) == "connect" for each in call.keywords}


IMPORTS = {module: set(imports_of(path)) for module, path in PATHS.items()}
EDGES = {module: {name for name, _ in found if name in PATHS} for module, found in IMPORTS.items()}


def rank(module):
    layer = [*module.split("."), ""][1]
    return (
        LAYERS.index(layer)
        if layer.startswith(("_", "triton_")) and layer not in ("__main__", "_demo", "_prebuild")
        else -1
    )


@functools.cache
def is_heavy(name):
    at_import = [each for each, in_function in IMPORTS.get(name, ()) if not in_function]
    return name.split(".")[0] in HEAVY or name in PUT_OFF or any(map(is_heavy, at_import))


def test_imports_point_down():
    assert "shadowarray._runtime.handle" in EDGES["shadowarray._array.array"]
    assert [(a, b) for a, targets in EDGES.items() for b in targets if rank(b) < rank(a)] == []


def test_imports_by_string_point_down_too():
    named = {(module, name) for module, path in PATHS.items() for name in modules_named_in(path)}
    assert ("shadowarray._numpy.ufuncs", "shadowarray._extensions.special") in named
    assert ("shadowarray._start", "shadowarray._controls.profiles") in named
    upwards = {(a, b) for a, b in named if rank(b) < rank(a) and a != "shadowarray._start"}
    # From the NumPy layer up, code may hand out the drop-in namespace, or run NumPy's source on it.
    assert {(max(rank(a) for a, _ in upwards), b) for _, b in upwards} == {
        (LAYERS.index("_numpy"), "shadowarray.numpy")
    }


def test_the_core_calls_upwards_only_through_these_hooks():
    connected = {}
    for module, path in PATHS.items():
        if hooks := hooks_in(path):
            connected.setdefault(module.split(".")[1], set()).update(hooks)
    assert connected == {layer: set(names.split()) for layer, names in HOOKS.items()}
    header = (PACKAGE / "_core" / "native" / "core.h").read_text()
    assert set(re.findall(r"\bX\((\w+)\)", header)) == set().union(*connected.values())


def test_no_modules_import_one_another():
    assert len(list(graphlib.TopologicalSorter(EDGES).static_order())) == len(PATHS)


def test_an_import_inside_a_function_puts_off_a_heavy_library():
    late = [(module, name) for module, found in IMPORTS.items() for name, in_function in found if in_function]
    assert ("shadowarray._backends.devices", "shadowarray._backends.triton.backend") in late
    assert [(module, name) for module, name in late if not is_heavy(name)] == []


def test_importing_loads_no_heavy_library():
    heavy = (HEAVY | PUT_OFF) - (set() if sys.platform == "linux" else {"platformdirs"})
    assert run_python(f"import sys, shadowarray; print(sorted({heavy} & set(sys.modules)))") == "[]\n"


def test_nothing_loads_bfloat16_only_to_compare_with_it():
    """`dtypes.is_bfloat16` does without. Only the interpreter needs it."""
    comparisons = [
        (module, ast.unparse(node))
        for module, path in PATHS.items()
        if "triton" not in module and "bfloat16" in (text := path.read_text())
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Compare)
    ]
    assert len(comparisons) > 100
    assert [each for each in comparisons if "dtypes.bfloat16" in each[1]] == []


def test_the_package_has_no_links():
    assert [
        path
        for top in (PACKAGE, PACKAGE.parent / "triton_kernels")
        for path in (top, *top.rglob("*"))
        if path.is_symlink()
    ] == []
