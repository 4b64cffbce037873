"""PyTorch, for modules in which only some tests need it. Without it, those fail and the others run."""


class _Missing:
    def __getattr__(self, name):
        if name.startswith("_") or name == "pytestmark":  # pytest looks at every global.
            raise AttributeError(name)
        raise ModuleNotFoundError("No module named 'torch'")


try:
    import torch
except ModuleNotFoundError:
    torch = _Missing()
