"""Arrays that a library made or still holds fuse under the runner."""

import pytest

from tests.runner.support import output_of, same_as_python, write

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
    print(kernels(lambda: np.sum((theirs - 1) ** 2)), kernels(lambda: small * small + 1))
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


BITS_LIBRARY = """
    import numpy as np
    kept = []
    def fresh(size, dtype="f8"):
        parts = np.random.default_rng(0).uniform(0.5, 9, (size, 2))
        return (parts @ [1, 1j] if dtype == "c16" else parts[:, 0]).astype(dtype)
    def held(size, dtype):
        kept.append(fresh(size, dtype))
        return kept[-1]
    def special(size):
        kept.append(np.resize([0.0, -0.0, np.inf, -np.inf, 1.5, -2.5, 5e-324], size))
        return kept[-1]
    def bits(x): return str(x.dtype), x.shape, np.where(x == x, x, 0).tobytes()
"""
FORMULAS = [
    "(x + 1) ** 3 - x",
    "1.1 ** x * 2",
    "x ** 2 + x ** 2.0 + x ** 0.5",
    "(x * 1.0) ** -1 * 3",
    "x * x / (x + 0.3j)",
    "abs(x * 1.1)",
    "(x * 1.1).sum()",
    "x - x.mean() / x.std()",
    "(x * 0).max() * x[1:]",
    "(x * 3).sum(axis=0, keepdims=True)",
    "(x * 1.1) @ x",
    "(x * np.sum(x)) ** 1.7",
    "np.exp(-x) ** 3 + x[::-1] ** 3",
    "np.sum(x * x[0])",
    "(x.real // 0.7 + x.real % 0.7) * (2.5 // x.real)",
]
BITS_PROGRAM = """
    import numpy as np, shadowarray as xp, library
    np.seterr(all="ignore")
    def outcome(formula, x):
        y = formula(x)
        return library.bits(y), library.bits(y ** 3)
    arrays = [library.held(20_000, dtype) for dtype in ("f8", "f4", "i4", "c16")] + [library.special(20_000)]
    formulas = [{}]
    with xp.profile() as fused:
        first = [[outcome(formula, x) for x in arrays] for formula in formulas]
    small = library.held(3, "f8")
    for formula in formulas * 70:
        formula(small)
    with xp.profile() as unfused:
        later = [[outcome(formula, x) for x in arrays] for formula in formulas]
    print([(at, a[0][0]) for at, both in enumerate(zip(first, later)) for a, b in zip(*both) if a != b])
    print(fused.kernels > unfused.kernels + len(formulas))
    few, many = library.fresh(2000), library.fresh(20_000)
    print(library.bits(few ** 1.7) == library.bits((many ** 1.7)[:2000]), few.var() == many[:2000].var())
""".format(", ".join(f"lambda x: {each}" for each in FORMULAS))


def test_a_formula_gives_the_same_bits_fused_or_not(tmp_path):
    write(tmp_path, {"main.py": BITS_PROGRAM, "site-packages/library.py": BITS_LIBRARY})
    assert output_of(tmp_path, "main.py", path=["site-packages"]).splitlines() == ["[]", "True", "True True"]


def test_what_numpy_runs_in_a_formula_warns_at_the_users_line(tmp_path):
    program = """
        import library
        x = library.held(20_000, "f8")
        y = (x * 0) ** -3 + 1
    """
    write(tmp_path, {"main.py": program, "site-packages/library.py": BITS_LIBRARY})
    assert "main.py:4: RuntimeWarning" in same_as_python(tmp_path, "main.py", path=["site-packages"])[2]
