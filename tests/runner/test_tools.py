"""Other ways to name the program, installed packages as the user's own, and debuggers and profilers."""

import decimal
import re

import pytest

from shadowarray._runner import sides
from tests.runner.support import RUNNER, output_of, run, same_as_python, write

WHOSE = "import numpy as np\ndef is_ours(): return hasattr(np.ones(2), '_storage')\n"
INSTALLED = {
    f"site-packages/{name}.py": WHOSE for name in ("first/__init__", "first/part", "first_too", "second")
}


def test_code_from_the_command_line_and_from_standard_input(tmp_path):
    source = "import sys\nprint(sys.argv, repr(sys.path[0]), sorted(globals()))\nsys.exit(3)"
    assert same_as_python(tmp_path, "-c", source, "-m", "x")[0] == 3
    assert output_of(tmp_path, "-c", WHOSE + "print(is_ours())") == "True\n"
    write(tmp_path, {"input": WHOSE + "import sys; print(is_ours(), sys.argv, __file__)"})
    with (tmp_path / "input").open() as stdin:
        assert output_of(tmp_path, "-", "x", stdin=stdin) == "True ['-', 'x'] <stdin>\n"


def test_the_programs_objects_are_finalised_at_exit(tmp_path):
    main = """
        import numpy as np, os
        class Cycle:
            def __del__(self, write=os.write): write(1, b"ended")
        cycle = Cycle()
        cycle.itself, cycle.x = cycle, np.ones(100_000) * 2
    """
    write(tmp_path, {"main.py": main})
    assert output_of(tmp_path, "main.py") == "ended"


def test_an_included_package_gets_our_numpy_in_children_too(tmp_path):
    main = """
        import multiprocessing, first.part, first_too, second
        def report(): print([each.is_ours() for each in (first, first.part, first_too, second)], flush=True)
        if __name__ == "__main__":
            report()
            child = multiprocessing.get_context("spawn").Process(target=report)
            child.start(), child.join()
    """
    write(tmp_path, {"main.py": main, **INSTALLED})
    output = output_of(tmp_path, "--include", "first", "--include=second", "main.py", path=["site-packages"])
    assert output == "[True, True, False, True]\n" * 2


def test_compiled_code_that_names_an_included_module_stays_outside(monkeypatch):
    monkeypatch.setattr(sides, "REWRITTEN", {decimal.__file__})
    in_python = type("InPython", (), {"__module__": "decimal", "__init__": None})
    assert decimal.Decimal.__module__ == "decimal"
    assert sides.runs_inside(in_python)
    assert not any(map(sides.runs_inside, [decimal.Decimal, decimal.Decimal(1).compare, decimal.getcontext]))


@pytest.mark.parametrize("core", ["auto", "python"])
def test_a_library_gets_one_view_of_an_array_that_an_included_package_keeps(tmp_path, core):
    package = """
        import numpy as np
        kept = np.arange(100_000.0) * 2
        readers = [kept[at:] + 1 for at in range(100)]
        def cached(): return kept
    """
    caller = "import store\ndef is_same(): return store.cached() is store.cached()"
    write(tmp_path, {"site-packages/store.py": package, "site-packages/caller.py": caller})
    words = "--include", "store", "-c", "import caller; print(caller.is_same())"
    assert output_of(tmp_path, *words, path=["site-packages"], SHADOWARRAY_CORE=core) == "True\n"


@pytest.mark.parametrize(
    ("package", "reason"), [("absent", "not installed"), ("numpy", "runs on it"), ("a-b", "would import")]
)
def test_what_cannot_be_included_is_refused(tmp_path, package, reason):
    status, output, errors = run(tmp_path, *RUNNER, "--include", package, "-c", "print(1)")
    assert (status, output) == (2, "")
    assert reason in errors


def test_a_notebook_includes_a_package_before_its_import(tmp_path):
    main = """
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        shell.run_cell("%load_ext shadowarray")
        shell.run_cell("%shadowarray include first")
        shell.run_cell("import first, second; print(first.is_ours(), second.is_ours())")
        shell.run_cell("%shadowarray include second")
    """
    write(tmp_path, {"main.py": main, **INSTALLED})
    _, output, errors = run(tmp_path, "main.py", path=["site-packages"], IPYTHONDIR=str(tmp_path))
    assert output == "True False\n"
    assert "imported already" in errors


@pytest.mark.parametrize("tool", [["cProfile", "-o", "out"], ["pdb", "-c", "continue", "-c", "quit"]])
def test_a_tool_runs_the_script_on_our_numpy(tmp_path, tool):
    future = "exec(compile('x: int = 1', 'text', 'exec'), found := {}); print(found['__annotations__'])"
    write(tmp_path, {"main.py": f"{WHOSE}print(is_ours())\n{future}"})
    assert output_of(tmp_path, "-m", *tool, "main.py").startswith("True\n{'x': <class 'int'>}\n")


def test_pdb_steps_and_lists_only_the_users_frames(tmp_path):
    main = """
        import numpy as np
        def halved(row):
            return np.linalg.norm(row * row + 1) / 2
        x = np.arange(6.0).reshape(2, 3)
        breakpoint()
        y = np.apply_along_axis(halved, 1, x)
        print(np.median(y))
    """
    write(tmp_path, {"main.py": main, "input": "step\nwhere\n" * 7 + "continue\n"})
    with (tmp_path / "input").open() as stdin:
        _, output, _ = run(tmp_path, *RUNNER, "main.py", stdin=stdin)
    places = re.findall(r"(?m)([^\s/\\]+)\(\d+\)([\w<>]+)\(\)", output)
    assert set(places) == {("main.py", "<module>"), ("main.py", "halved")}
    assert not re.search(r"shadowarray[/\\]_|runpy", output)
