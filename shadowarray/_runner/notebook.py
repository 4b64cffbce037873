"""`%load_ext shadowarray`: the runner, for the cells of IPython and Jupyter."""

from __future__ import annotations

import ast
import builtins

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell

from . import finding, processes, sides
from .guards import GUARDS
from .rewriting import rewrite, with_room

# IPython compiles a cell itself, so here a guard has a name. It is also a builtin, since `%reset` drops the globals.
_PREFIX = "_shadowarray_"
_GLOBALS = {_PREFIX + name: guard for name, guard in GUARDS.items()}


def _global_for(name: str) -> ast.expr:
    return ast.Name(_PREFIX + name, ast.Load())


class _CellRewriter(ast.NodeTransformer):
    def __init__(self, shell: InteractiveShell) -> None:
        self.shell = shell

    def visit_Module(self, tree: ast.Module) -> ast.Module:
        # For a worker that gets a function with its globals, and has no such builtins.
        self.shell.push(_GLOBALS, interactive=False)  # type: ignore[no-untyped-call]
        rewritten: ast.Module = with_room(rewrite, tree, _global_for, False, list(self.shell.user_ns))
        return rewritten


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
    shell.ast_transformers.append(_CellRewriter(shell))
    sides.CELL_TESTS.append(shell.compile.format_code_name)


def unload(shell: InteractiveShell) -> None:
    """The guards stay, for the functions that were defined meanwhile."""
    processes.stop()
    shell.ast_transformers[:] = [
        each for each in shell.ast_transformers if not isinstance(each, _CellRewriter)
    ]
