"""Programs whose output must be that of plain Python: one of chosen checks, and many generated ones."""

from pathlib import Path

import pytest

from tests.runner.script_generator import differences
from tests.runner.support import same_as_python, write

LIBRARY = """
    import inspect, numpy as np
    compiled_asarray = np.asarray
    def ignore(*values): pass
    def reverse(items): items.reverse()
    def sort(items, key): items.sort(key=key)
    def view_of(x): return x[:]
    def is_numpys(items, at): return type(items[at]) is np.ndarray
    def last(items): return items[-1]
    def is_numpys_last(items): return type(items[-1]) is np.ndarray
    def solve(function, args=()): return function(*args) or id(args[0])
    def apply(function, **options): return function(**options) or id(*options.values())
    def append_meanwhile(items, value, thread):
        thread.start(), thread.join(), items.append(value)
    def drive(steps):
        return [inspect.isgenerator(steps), type(next(steps)) is np.ndarray, type(steps.send([1])) is np.ndarray]
    class Keeper:
        def __init__(self, value): self.value = value
"""


@pytest.mark.parametrize("core", ["auto", "python"])
def test_the_checks_hold(tmp_path, core):
    program = Path(__file__).with_name("checks_program.py").read_bytes()
    files = {
        "main.py": program,
        "site-packages/library.py": LIBRARY,
        "site-packages/pointers.py": "def address_of(x): return x.ctypes.data",
    }
    write(tmp_path, files)
    status, output, errors = same_as_python(
        tmp_path, "main.py", path=["site-packages"], SHADOWARRAY_CORE=core
    )
    assert (status, errors) == (0, "")
    assert len(output.splitlines()) == program.count(b"def check_")


@pytest.mark.parametrize(("core", "seeds"), [("auto", range(200)), ("python", range(200, 280))])
def test_generated_scripts_agree_with_python(tmp_path, core, seeds):
    found = differences(tmp_path, seeds, SHADOWARRAY_CORE=core)
    assert not found, found[0]
