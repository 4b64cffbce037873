"""Running a file or a module as `__main__`, the way that `python` does."""

from __future__ import annotations

import builtins
import os
import runpy
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.machinery import BuiltinImporter
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType, TracebackType
from typing import Any

from .compiling import Loader, compile_script
from .sides import PACKAGE, is_users_file

# It is what `python -m` itself calls. The public functions would put the old `__main__` back before threads end.
_run_module_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]


def _become_main(first_path: str, argv: list[str]) -> dict[str, Any]:
    if not sys.flags.safe_path:
        sys.path[0] = first_path
    sys.argv[:] = argv
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__loader__=BuiltinImporter, __builtins__=builtins)
    if sys.version_info < (3, 14):
        main.__annotations__ = {}
    return vars(main)


def _run_source(source: bytes, path: str, namespace: dict[str, Any]) -> None:
    namespace.update(__file__=path, __cached__=None, __loader__=Loader("__main__", path))
    exec(compile_script(source, path), namespace)


def _is_text(source: bytes) -> bool:
    try:
        return "\0" not in decode_source(source)
    except (SyntaxError, UnicodeError):
        return False


def _leave_to_python(words: list[str]) -> None:
    """Only the interpreter's own reader of scripts says which file and line it cannot decode."""
    sys.exit(import_module("subprocess").call([sys.executable, *words]))


def _holds_modules(path: str) -> bool:
    """Whether it could be an entry of `sys.path`, as a folder or a zip file can."""
    for hook in sys.path_hooks:
        with suppress(ImportError):
            hook(path)
            return True
    return False


def open_file(file: str, arguments: list[str]) -> Callable[[], None]:
    """What runs a script, or a folder or zip file with a `__main__.py`. It raises `OSError` if there is none."""
    path = os.path.join(os.getcwd(), file)
    if _holds_modules(path):
        _become_main(path, [file, *arguments])
        if sys.flags.safe_path:
            sys.path.insert(0, path)
        return partial(_run_module_as_main, "__main__", False)
    source = Path(path).read_bytes()
    if not _is_text(source):
        return partial(_leave_to_python, [path, *arguments])
    namespace = _become_main(os.path.dirname(os.path.realpath(path)), [file, *arguments])
    return partial(_run_source, source, path, namespace)


def open_code(source: str | bytes, option: str, arguments: list[str]) -> Callable[[], None]:
    """What runs the text of `-c` or `-`. Python's name for the former, `<string>`, is that of any library's `exec`."""
    name = "<command>" if option == "-c" else "<stdin>"
    namespace = _become_main("", [option, *arguments])
    if option == "-":
        namespace.update(__file__=name, __cached__=None)
    return lambda: exec(compile_script(source, name), namespace)


def open_module(name: str, arguments: list[str]) -> Callable[[], None]:
    from . import tools

    _become_main(os.getcwd(), ["-m", *arguments])
    if tools.runs_scripts(name, arguments):
        tools.rewrite_scripts_among(arguments)
    return partial(_run_module_as_main, name)


def _without_our_frames(error: BaseException) -> TracebackType | None:
    entries, traceback = [], error.__traceback__
    is_in_our_call = has_begun = False
    while traceback is not None:
        filename = traceback.tb_frame.f_code.co_filename
        is_users = is_users_file(filename)
        has_begun = has_begun or is_users
        is_in_our_call = has_begun and not is_users and (is_in_our_call or filename.startswith(PACKAGE))
        # An interrupt may land in any library that we call, which the program never asked for.
        if not (is_in_our_call and isinstance(error, KeyboardInterrupt)):
            entries.append(traceback)
        traceback = traceback.tb_next
    kept = None
    is_loading = False
    for entry in reversed(entries):
        code = entry.tb_frame.f_code
        # Python hides the frames of `importlib` only where they lead straight to the user's code.
        is_loading = code is Loader.get_code.__code__ or (
            is_loading and code.co_filename.startswith("<frozen importlib")
        )
        if not is_loading and not code.co_filename.startswith(PACKAGE):
            kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return kept


def _trim(error: BaseException | None, seen: set[int]) -> None:
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        error.__traceback__ = _without_our_frames(error)
        for each in (error.__cause__, *(error.exceptions if isinstance(error, BaseExceptionGroup) else ())):
            _trim(each, seen)
        error = error.__context__


def run(program: Callable[[], None]) -> None:
    """An error is left to the interpreter, which knows how to exit on each, but is shown without our frames."""
    try:
        program()
    except SystemExit:
        raise
    except BaseException as error:
        _trim(error, set())
        traceback, hook = error.__traceback__, sys.excepthook

        def show(cls: type[BaseException], value: BaseException, _: object) -> None:
            sys.excepthook, sys.last_traceback = hook, traceback
            hook(cls, value.with_traceback(traceback), traceback)

        sys.excepthook = show
        raise
