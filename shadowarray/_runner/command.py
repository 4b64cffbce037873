"""The command line of the runner."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from .._backends.devices import movable_for
from .._backends.settings import settings
from .._version import VERSION
from . import finding, processes, program

_HELP = """\
usage: python -m shadowarray [--device D] [--include PACKAGE] [--profile] (FILE | -m MODULE | -c CODE | -) [ARGS]

Run a NumPy program, unedited, on fused kernels. With no program, list the devices and run a check.

  FILE, -m, -c, -  the program, as for python; all that follows is its own
  --include P      treat the installed package P as your own code; repeat it for more
  --device D       where its arrays live: cpu, cuda, cuda:N, simulated-gpu or triton-interpreter
  --profile        end with a table of the array work by source line, on standard error
  --version        print the version
  -h, --help       print this text"""


class _Request:
    device: str | None = None
    profiles: bool = False
    file: str | None = None
    module: str | None = None
    code: str | None = None
    included: tuple[str, ...] = ()
    arguments: list[str]


def _refuse(message: str) -> NoReturn:
    print(f"shadowarray: {message}", file=sys.stderr)
    sys.exit(2)


def _parse(words: list[str]) -> _Request:
    """Not `argparse`, which would also read the options that follow `-m MODULE`."""
    request, rest = _Request(), iter(words)

    def value_of(option: str, example: str) -> str:
        return next(rest, "") or _refuse(f"{option} needs a value, as in: {option} {example}")

    for word in rest:
        if word in ("-h", "--help", "--version"):
            print(f"shadowarray {VERSION}" if word == "--version" else _HELP)
            sys.exit(0)
        elif word == "--profile":
            request.profiles = True
        elif word.partition("=")[0] == "--device":
            request.device = word.partition("=")[2] or value_of("--device", "cuda")
        elif word.partition("=")[0] == "--include":
            request.included += (word.partition("=")[2] or value_of("--include", "pvlib"),)
        elif word.startswith("-c"):
            request.code = word[2:] or next(rest, None)
            if request.code is None:
                _refuse("-c needs a value, as in: -c 'import numpy'")
            break
        elif word.startswith("-m"):
            request.module = word[2:] or value_of("-m", "package.module")
            break
        elif word.startswith("-") and word not in ("-", "--"):
            _refuse(
                f"no option {word}. There are --device, --include, --profile, -m and -c; "
                "Python's own go before -m shadowarray."
            )
        else:
            request.file = value_of("--", "script.py") if word == "--" else word
            break
    request.arguments = list(rest)
    return request


def _choose_device(device: str | None) -> None:
    try:
        name = movable_for(device, "--device").name
    except (ValueError, RuntimeError) as error:
        _refuse(str(error))
    if device is not None:
        settings.set_device(name)
        # For the processes that the program starts.
        os.environ["SHADOWARRAY_DEVICE"] = name


def main(words: list[str], demo: Callable[[], int]) -> int:
    request = _parse(words)
    # No object is the program's yet, and its collections, those at exit too, need not look at ours and NumPy's.
    gc.freeze()
    _choose_device(request.device)
    if request.module is not None:
        opened = program.open_module(request.module, request.arguments)
    elif request.code is not None:
        opened = program.open_code(request.code, "-c", request.arguments)
    elif request.file == "-":
        opened = program.open_code(sys.stdin.buffer.read(), "-", request.arguments)
    elif request.file is not None:
        try:
            opened = program.open_file(request.file, request.arguments)
        except OSError as error:
            _refuse(f"cannot open {request.file!r}: {error.strerror}")
    elif request.profiles:
        _refuse("--profile needs a program, as in: --profile script.py")
    else:
        return demo()
    try:
        for package in request.included:
            finding.include(package)
    except ValueError as error:
        _refuse(str(error))
    processes.start()
    if request.profiles:
        from . import lines

        lines.profile_until_exit()
    program.run(opened)
    return 0
