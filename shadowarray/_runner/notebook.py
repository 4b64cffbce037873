"""`%load_ext shadowarray`: the runner, for the cells of IPython and Jupyter."""

from __future__ import annotations

import ast
import builtins
import itertools
from copy import deepcopy
from typing import Any

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell

from .._loops import sites
from . import finding, processes, sides
from .guards import GUARDS
from .loops import SITE
from .rewriting import rewrite, with_room

# IPython compiles a cell itself, so here a guard has a name. It is also a builtin, since `%reset` drops the globals.
_PREFIX = "_shadowarray_"
_GLOBALS = {_PREFIX + name: guard for name, guard in GUARDS.items()}
_SITE_NUMBERS = itertools.count()
_COMPILED = (ast.For, ast.While, ast.FunctionDef, ast.Lambda)


class _CellRewriter(ast.NodeTransformer):
    def __init__(self, shell: InteractiveShell) -> None:
        self.shell = shell

    def visit_Module(self, tree: ast.Module) -> ast.Module:
        # Machine code is made from the tree as it is now, so nobody else may change that later.
        with_sites = sites.MODE != "off" and self.shell.ast_transformers[-1] is self
        nodes = [each for each in ast.walk(tree) if with_sites and isinstance(each, _COMPILED)]
        source = with_room(deepcopy, tree) if nodes else None
        for node in nodes:
            vars(node)[_PREFIX] = lambda: source
        names, added = {name: _PREFIX + name for name in GUARDS}, dict(_GLOBALS)

        def global_for(name: str) -> ast.expr:
            if name not in names:
                names[name] = f"{_PREFIX}loop_{next(_SITE_NUMBERS)}"
                added[names[name]] = sites.Site(name.removeprefix(SITE), sites.MODE)
            return ast.Name(names[name], ast.Load())

        rewritten: ast.Module = with_room(
            rewrite, tree, global_for, False, list(self.shell.user_ns), with_sites
        )
        vars(builtins).update(added)
        # For a worker that gets a function with its globals, and has no such builtins.
        self.shell.push(added, interactive=False)  # type: ignore[no-untyped-call]
        return rewritten


class _Remembering:
    """A base for IPython's compiler, which notes the cell that each code object comes from."""

    def __call__(self, tree: Any, filename: str, symbol: str, **options: Any) -> Any:
        code = super().__call__(tree, filename, symbol, **options)  # type: ignore[misc]
        # In the other modes an expression's value is shown.
        nodes = ast.walk(tree) if isinstance(tree, ast.Module) and symbol == "exec" else ()
        sources = {vars(node)[_PREFIX]() for node in nodes if _PREFIX in vars(node)}
        if len(sources) == 1:
            with_room(sites.remember, code, *sources)
        return code


def _magic(line: str) -> None:
    """`%shadowarray include PACKAGE` treats an installed package as your own code."""
    command, *packages = line.split() or [""]
    if command != "include" or not packages:
        raise UsageError("write %shadowarray include PACKAGE")
    try:
        for package in packages:
            finding.include(package)
    except ValueError as error:
        raise UsageError(str(error)) from None


def load(shell: InteractiveShell) -> None:
    processes.start()
    shell.register_magic_function(_magic, "line", "shadowarray")
    vars(builtins).update(_GLOBALS)
    if not isinstance(shell.compile, _Remembering):
        cls = type(shell.compile)
        shell.compile.__class__ = type(cls.__name__, (_Remembering, cls), {})
    shell.ast_transformers.append(_CellRewriter(shell))
    sides.CELL_TESTS.append(shell.compile.format_code_name)


def unload(shell: InteractiveShell) -> None:
    """The guards stay, for the functions that were defined meanwhile."""
    processes.stop()
    shell.ast_transformers[:] = [
        each for each in shell.ast_transformers if not isinstance(each, _CellRewriter)
    ]
