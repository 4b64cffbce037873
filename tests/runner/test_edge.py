"""Which arrays each side of the edge sees, with the native guards and without."""

import ast
from pathlib import Path

import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as ours
from shadowarray._runner import guards
from shadowarray._runner.compiling import compile_script
from shadowarray._runner.rewriting import rewrite
from tests.runner.support import output_of, run, write

LIBRARY = """
    import sys, warnings, numpy as np
    def kind(value): return type(value).__module__
    def kind_at(value, *keys): return kind_at(value[keys[0]], *keys[1:]) if keys else kind(value)
    def kind_of_result(function): return kind(function())
    def kind_of_first(values): return kind(next(values))
    def is_numpys(value, name): return value is getattr(np, name)
    def name_of(module): return module.__name__
    def overwrite(x): x[0] = -5
    def reverse(items): items.reverse()
    def are_one(a, b): return a is b
    def caller(_): return sys._getframe(1).f_code.co_name, sys._getframe(1).f_lineno
    class Base:
        def __init__(self, value): self.given = value
        def method(self, value): return kind(value)
        __call__ = method
        of_class = classmethod(method)
        def warn(self, _): warnings.warn("careful", stacklevel=2)
        def __getitem__(self, key): return kind(key[1] if type(key) is tuple else key)
        def __setitem__(self, key, value): self.key, self.given = key, value
        def __delitem__(self, key): self.key = key
"""


@pytest.mark.parametrize("core", ["auto", "python"])
def test_each_side_sees_its_own_arrays(tmp_path, core):
    program = Path(__file__).with_name("edge_program.py").read_bytes()
    write(tmp_path, {"main.py": program, "site-packages/library.py": LIBRARY})
    status, plain, errors = run(tmp_path, "main.py", path=["site-packages"])
    assert (status, errors) == (0, "")
    expected = [
        line.replace("| numpy", "| shadowarray.numpy") if line.startswith("inside") else line
        for line in plain.splitlines()
    ]
    assert (
        output_of(tmp_path, "main.py", path=["site-packages"], SHADOWARRAY_CORE=core).splitlines() == expected
    )


def guards_in(code):
    nested = [name for each in code.co_consts if isinstance(each, type(code)) for name in guards_in(each)]
    return [each.__name__ for each in code.co_consts if callable(each) and each is not type] + nested


def test_loops_over_numbers_lists_and_elements_get_no_guards():
    source = b"""
import math, numpy as np
from heapq import heappush
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)
def work(a, b):
    out, heap, total = np.zeros(len(a)), [], 0.0
    for i in range(1, a.shape[0]):
        j = min(i + 1, len(b) - 1)
        out[i] = math.sqrt(a[i - 1]) + np.sin(b[j, 0]) + fib(a[j])
        heap.append(out[i])
        heappush(heap, max(a[i], total))
    return out
"""
    assert guards_in(compile_script(source, "loops.py")) == []
    assert guards_in(compile_script(source + b"saved = fib", "loops.py")) == ["returned"]


def test_an_import_keeps_the_fields_of_later_pythons():
    tree = ast.parse("import json, numpy as np, numpy.linalg\nfrom numpy import sin")
    for node in tree.body:
        node.is_lazy = 1
    assert [node.is_lazy for node in rewrite(tree, ast.Constant, True).body] == [1] * 4


def test_handing_over_makes_no_copy_and_fusion_comes_back():
    x = ours.ones(100_000) * 2
    first, second = (guards.prepare(lambda view: view[:], x)() for _ in range(2))
    assert type(first) is np.ndarray
    assert np.shares_memory(first, second)
    del first, second
    assert xp.explain(ours.sin(x) * 2 + x).kernels == 1


def test_a_lookup_in_a_table_of_numpys_fuses_and_keeps_its_values():
    table, image = np.arange(256.0) ** 2, ours.arange(100_000) % 256
    result = guards.subscripted(table)[image] * 2
    assert xp.explain(result).kernels == 1
    table[:] = 0
    np.testing.assert_array_equal(result, 2 * (np.arange(100_000) % 256) ** 2)


def test_writes_outside_reach_an_array_that_the_host_cannot(any_memory):
    def fill(target, others):
        assert type(target) is type(others[0]) is np.ndarray
        target[1], others[0][0] = 7, 8
        others.reverse()

    x, y = ours.zeros(3), ours.ones(2)
    others = [y, None]
    guards.prepare(fill, x, others)()
    others[1][1] = 9
    assert (x.tolist(), y.tolist(), others[0]) == ([0, 7, 0], [8, 9], None)
