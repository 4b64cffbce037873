"""Arrays that a library made or still holds fuse under the runner."""

import pytest

from tests.runner.support import output_of, write

LIBRARY = """
    import numpy as np
    kept = []
    def fresh(size): return np.arange(size) * 1.0
    def pair(size): return fresh(size), fresh(size)
    def held(size): return keep(fresh(size))
    def keep(x):
        kept.append(x)
        return x
"""
PROGRAM = """
    import types, numpy as np, shadowarray as xp, library
    size = 100_000
    theirs, shared, small = library.held(size), library.keep(np.arange(size) * 1.0), library.held(9)
    owner, table, grid = types.SimpleNamespace(x=theirs), {"x": shared}, theirs.reshape(1000, 100)
    xp.evaluate(shared)
    def kernels(function, *arguments):
        with xp.profile() as work:
            np.asarray(function(*arguments)).tobytes()
        return work.kernels
    def formula(x): return np.sqrt(x * x + 1) - 2 * x
    def statements(x):
        y = x * x
        y = y + 1
        return y - x
    print(kernels(formula, theirs), kernels(formula, shared), kernels(formula, grid.T), kernels(formula, grid[:, ::2]))
    print(kernels(lambda: owner.x * 2 + table["x"]), kernels(lambda: (theirs[1:] - theirs[:-1]) * 2 + shared[1:]))
    print(kernels(lambda: ((theirs - 1) ** 2).sum()), kernels(lambda: small * small + 1))
    made = library.fresh(size)
    first, second = library.pair(size)
    print(kernels(statements, made), kernels(statements, second), kernels(statements, theirs))
    # A formula that only ever sees numbers stops looking at them.
    def on_numbers(x): return x * x + 1
    print(sum(map(on_numbers, range(1000))), kernels(on_numbers, theirs))
"""


@pytest.mark.parametrize("core", ["auto", "python"])
def test_a_formula_is_one_kernel_whoever_holds_its_arrays(tmp_path, core):
    write(tmp_path, {"main.py": PROGRAM, "site-packages/library.py": LIBRARY})
    output = output_of(tmp_path, "main.py", path=["site-packages"], SHADOWARRAY_CORE=core)
    assert output.splitlines() == ["1 1 1 1", "1 1", "1 0", "1 1 0", "332834500 0"]
