"""From a user's source to code with guards, and the cache of that."""

from __future__ import annotations

import ast
import functools
import marshal
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.util import cache_from_source
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np

from .._ir.digest import digest_of
from .._loops import sites
from .._version import VERSION
from . import sides
from .guards import GUARDS, IS_NATIVE
from .loops import SITE
from .rewriting import rewrite, with_room

# A guard is a constant of the code that calls it. So it takes no name in any namespace, loads fastest, and goes along
# when a function is pickled with its code. `compile` takes no such constant, so a string holds its place.
_PLACE = "\0shadowarray:"
_BY_PLACE = {_PLACE + name: guard for name, guard in GUARDS.items()}


def _place_of(name: str) -> ast.expr:
    # The compiler drops the test. It would warn of a call of the bare string.
    return ast.IfExp(ast.Constant(True), ast.Constant(_PLACE + name), ast.Constant(_PLACE + name))


def _with_places(source: bytes | str, path: str, is_script: bool) -> CodeType:
    # Not `ast.parse`, whose frame would show in the traceback of a syntax error.
    tree: Any = compile(source, path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    code: CodeType = compile(
        rewrite(tree, _place_of, is_script, with_sites=sites.MODE != "off"), path, "exec", dont_inherit=True
    )
    return code


def _with_guards(code: CodeType, source: bytes | str) -> CodeType:
    def filled(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return constant.replace(co_consts=tuple(map(filled, constant.co_consts)))
        if type(constant) is not str or not constant.startswith(_PLACE):
            return constant
        if constant.startswith(_PLACE + SITE):
            return sites.Site(constant.removeprefix(_PLACE + SITE), sites.MODE)
        return _BY_PLACE.get(constant, constant)

    guarded: CodeType = filled(code)
    sites.remember(guarded, source)
    return guarded


def compile_script(source: bytes | str, path: str) -> CodeType:
    sides.REWRITTEN.add(path)
    return _with_guards(with_room(_with_places, source, path, True), source)


@functools.cache
def _rewriter_version() -> bytes:
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    return digest_of(repr([VERSION, np.__version__, IS_NATIVE, sites.MODE == "off", sources]).encode())


class Loader(SourceFileLoader):
    """Loads a user's module. Its bytecode is cached under a name that plain Python never reads."""

    def get_code(self, fullname: str | None) -> CodeType:
        path, source = self.path, self.get_data(self.path)
        sides.REWRITTEN.add(path)
        cached = cache_from_source(path).removesuffix(".pyc") + ".shadowarray"
        key = digest_of(_rewriter_version(), repr(path).encode(), source)
        with suppress(OSError, EOFError, ValueError):
            if (data := self.get_data(cached)).startswith(key):
                return _with_guards(marshal.loads(data[len(key) :]), source)
        code = with_room(_with_places, source, path, False)
        if not sys.dont_write_bytecode:
            self.set_data(cached, key + marshal.dumps(code))
        return _with_guards(code, source)
