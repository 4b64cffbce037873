"""IPython's cells, and libraries that look closely at what they are given."""

import pytest

from tests.runner.support import output_of, run, same_as_python, write

CELLS = r"""
    from IPython.core.interactiveshell import InteractiveShell
    shell = InteractiveShell.instance()
    for cell in [
        "%load_ext shadowarray",
        "import numpy as np\ndef kind(v): return 'shadowarray.numpy' * hasattr(v, '_storage')\nx = np.arange(3.0) * 2",
        "print(kind(x), memoryview(x).nbytes, kind((lambda: x)()))",
        "%who",
        "%reset -f\nimport numpy as np\nprint(len(bytes(np.ones(2))))",
        "%unload_ext shadowarray",
        "import numpy as np\nprint(np.__name__)",
    ]:
        shell.run_cell(cell, store_history=True).raise_error()
"""


def test_the_extension_does_the_same_for_cells(tmp_path):
    write(tmp_path, {"main.py": CELLS})
    status, output, errors = run(tmp_path, "main.py", IPYTHONDIR=str(tmp_path))
    assert status == 0, errors
    assert output.split() == [
        "shadowarray.numpy",
        "24",
        "shadowarray.numpy",
        "kind",
        "np",
        "x",
        "16",
        "numpy",
    ]


def test_pandas_and_pytorch_get_what_they_expect(tmp_path):
    pytest.importorskip("torch")
    source = """
        import numpy as np, pandas as pd, torch
        x = np.arange(4.0) * 2
        def query(frame, low):
            return frame[x > 0].query("a > @low" + "" * len(frame)).agg([np.mean])
        print(query(pd.DataFrame({"a": x}), 3).a.item())
        torch.from_numpy(x)[0] = 9
        print(next(iter(torch.utils.data.DataLoader(type("Rows", (), {
            "__len__": lambda _: 2, "__getitem__": lambda _, i: x[:1] + i})(), 2))).tolist())
        @torch.compile(backend="eager", fullgraph=True)
        def pick(t, layers, k):
            return torch.cat([layers[k](t), t[t.argmax()[None]]], dim=k)
        print(pick(torch.tensor(x), [torch.neg], 0).tolist())
        scaled = torch.compile(lambda t, d: t / np.sqrt(d) + torch.from_numpy(x), backend="eager", fullgraph=True)
        print(scaled(torch.ones(4), 4).tolist())
        rows = [dict.fromkeys(map(str, range(20)), 0) | {"x": x[:1] + i} for i in range(2)]
        loader = torch.utils.data.DataLoader(rows, 2)
        rows.reverse()
        print(next(iter(loader))["x"].tolist())
        large = np.ones(120_000)
        address, doubled = torch.from_numpy(large).data_ptr(), large * 2
        __import__("ctypes").memset(address, 0, 8)
        print(doubled[0], large[0])
    """
    write(tmp_path, {"main.py": source})
    assert output_of(tmp_path, "main.py").splitlines() == [
        "5.0",
        "[[9.0], [10.0]]",
        "[-9.0, -2.0, -4.0, -6.0, 9.0]",
        "[9.5, 2.5, 4.5, 6.5]",
        "[[10.0], [9.0]]",
        "2.0 0.0",
    ]


def test_numba_compiles_the_users_functions_however_they_reach_it(tmp_path):
    pytest.importorskip("numba")
    source = """
        import numba, numba.extending, numpy as np, pandas as pd, tables
        WEIGHTS = np.arange(3.0) * 2
        def total(x): pass
        @numba.extending.overload(total)
        def _(x):
            return lambda x: np.sum(x) + WEIGHTS[1] + tables.SQUARES[3]
        print(pd.Series([1.0, 2, 3]).rolling(2).apply(lambda w: total(w), raw=True, engine="numba")[2])
    """
    write(tmp_path, {"main.py": source, "tables.py": "import numpy as np\nSQUARES = np.arange(4) ** 2"})
    assert output_of(tmp_path, "main.py") == "16.0\n"


def test_joblib_finds_the_arrays_of_objects_at_any_depth(tmp_path):
    source = """
        import joblib, numpy as np
        from types import SimpleNamespace as Node
        model = Node(first=Node(layers=[Node(inner=Node(weights=np.ones(500) * 2))]))
        joblib.dump(model, "model")
        print(type(joblib.load("model", mmap_mode="r").first.layers[0].inner.weights), joblib.hash(model))
    """
    write(tmp_path, {"main.py": source})
    assert "memmap" in same_as_python(tmp_path, "main.py")[1]


def test_an_array_that_was_plotted_or_saved_fuses_again(tmp_path):
    source = """
        import io, pickle, matplotlib.pyplot as plt, numpy as np, PIL.Image, shadowarray as xp
        x = np.zeros((400, 400), np.uint8) + 1
        frames = [x]
        for use in [
            lambda: (plt.imshow(x), plt.close()),
            lambda: plt.imsave(io.BytesIO(), x),
            lambda: PIL.Image.fromarray(x).save(io.BytesIO(), "png"),
            lambda: np.save(io.BytesIO(), x),
            lambda: pickle.dumps(frames),
            lambda: io.BytesIO().writelines(frames),
        ]:
            use(), __import__("gc").collect()
            with xp.profile() as work:
                xp.evaluate((x + 1) * x - 2)
            print(work.kernels, work.fallbacks)
    """
    write(tmp_path, {"main.py": source})
    assert output_of(tmp_path, "main.py") == "1 0\n" * 6
