"""IPython's cells, and libraries that look closely at what they are given."""

import pytest

from tests.runner.support import output_of, run, write

CELLS = r"""
    from IPython.core.interactiveshell import InteractiveShell
    shell = InteractiveShell.instance()
    for cell in [
        "%load_ext shadowarray",
        "import numpy as np\ndef kind(v): return type(v).__module__\nx = np.arange(3.0) * 2",
        "print(kind(x), memoryview(x).nbytes, kind((lambda: x)()))",
        "%who",
        "%reset -f",
        "import numpy as np\nprint(len(bytes(np.ones(2))))",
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
    """
    write(tmp_path, {"main.py": source})
    assert output_of(tmp_path, "main.py") == "5.0\n[[9.0], [10.0]]\n[-9.0, -2.0, -4.0, -6.0, 9.0]\n"
