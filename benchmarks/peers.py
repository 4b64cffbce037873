"""Each library's way to run a workload, on inputs that it already holds."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import shadowarray as xp
from benchmarks.harness import Contender, outputs

Workload = Callable[..., Any]
Inputs = Sequence[np.ndarray]


def make_inputs(make: Callable[..., Inputs], size: int, dtype: Any) -> list[np.ndarray]:
    return [a.astype(dtype) if a.dtype.kind == "f" else a for a in make(np.random.default_rng(0), size)]


def numpy(function: Workload, inputs: Inputs) -> Contender:
    return lambda: function(np, *inputs)


def shadowarray(function: Workload, inputs: Inputs, *, copy: bool = True) -> Contender:
    arrays = [xp.asarray(a, copy=copy) for a in inputs]

    def run() -> Any:
        result = function(xp, *arrays)
        xp.evaluate(result)
        return result

    return run


def shared(function: Workload, inputs: Inputs) -> Contender:
    return shadowarray(function, inputs, copy=False)


class TorchNamespace:
    """The standard's spellings in plain PyTorch, which `torch.compile` traces without a break."""

    def __init__(self) -> None:
        import torch

        for name in ("tanh", "sin", "cos", "asin", "sqrt", "exp", "log", "abs", "reshape", "where"):
            setattr(self, name, getattr(torch, name))
        for name, reduce in {
            "sum": torch.sum,
            "mean": torch.mean,
            "max": torch.amax,
            "min": torch.amin,
        }.items():
            setattr(self, name, self._reduction(reduce))
        self.std = lambda x, axis: torch.std(x, dim=axis, correction=0)
        self.var = lambda x, axis: torch.var(x, dim=axis, correction=0)
        self.cumulative_sum = lambda x, axis=0: torch.cumsum(x, axis)
        self.flip = lambda x, axis: torch.flip(x, (axis,))
        self.roll = lambda x, shift, axis: torch.roll(x, shift, axis)
        self.astype = lambda x, dtype: x.to(dtype)
        self.permute_dims = torch.permute

    @staticmethod
    def _reduction(reduce: Any) -> Any:
        return lambda x, axis=None, keepdims=False: reduce(x) if axis is None else reduce(x, axis, keepdims)


def _on_torch(function: Workload, inputs: Inputs, compiled: bool) -> Contender:
    import torch

    namespace, tensors = TorchNamespace(), [torch.tensor(a) for a in inputs]

    def run(*arrays: Any) -> Any:
        return function(namespace, *arrays)

    if compiled:
        torch.compiler.reset()
    call = torch.compile(run, fullgraph=True, dynamic=False) if compiled else run
    return lambda: call(*tensors)


def eager_torch(function: Workload, inputs: Inputs) -> Contender:
    return _on_torch(function, inputs, compiled=False)


def compiled_torch(function: Workload, inputs: Inputs) -> Contender:
    return _on_torch(function, inputs, compiled=True)


def jitted_jax(function: Workload, inputs: Inputs) -> Contender:
    import jax

    jax.config.update("jax_enable_x64", True)
    arrays = [jax.numpy.array(a) for a in inputs]
    call = jax.jit(lambda *arrays: function(jax.numpy, *arrays))
    return lambda: jax.block_until_ready(call(*arrays))


class _Text:
    """Traces an elementwise workload into the text of one expression for each output."""

    def __init__(self, text: str, constants: dict[str, Any], dtype: Any) -> None:
        self.text, self.constants, self.dtype = text, constants, dtype

    def of(self, other: Any) -> str:
        if isinstance(other, _Text):
            return other.text
        # A named constant of the arrays' dtype keeps float32 work in float32.
        self.constants[name := f"c{len(self.constants)}"] = self.dtype.type(other)
        return name

    def like(self, text: str) -> "_Text":
        return _Text(text, self.constants, self.dtype)

    def __pow__(self, exponent: int) -> "_Text":
        return self.like(f"({self.text} ** {exponent})")


for _name, _sign in {"add": "+", "sub": "-", "mul": "*", "truediv": "/"}.items():
    setattr(_Text, f"__{_name}__", lambda a, b, sign=_sign: a.like(f"({a.text} {sign} {a.of(b)})"))
    setattr(_Text, f"__r{_name}__", lambda a, b, sign=_sign: a.like(f"({a.of(b)} {sign} {a.text})"))

_FUNCTIONS = {"tanh": "tanh", "sin": "sin", "cos": "cos", "asin": "arcsin", "sqrt": "sqrt", "exp": "exp"}


def _expressions(function: Workload, inputs: Inputs) -> tuple[list[str], dict[str, Any]] | None:
    """None unless the workload is elementwise."""
    calls = {ours: lambda x, name=name: x.like(f"{name}({x.text})") for ours, name in _FUNCTIONS.items()}
    constants: dict[str, Any] = {}
    arrays = [_Text(f"x{n}", constants, a.dtype) for n, a in enumerate(inputs)]
    try:
        results = outputs(function(type("Namespace", (), calls), *arrays))
    except (AttributeError, TypeError):
        return None
    return [each.text for each in results], constants | {f"x{n}": a for n, a in enumerate(inputs)}


def numexpr(function: Workload, inputs: Inputs) -> Contender | None:
    import numexpr

    if (found := _expressions(function, inputs)) is None:
        return None
    texts, names = found
    return lambda: [numexpr.evaluate(text, names) for text in texts]


def numba(function: Workload, inputs: Inputs) -> Contender | None:
    import numba

    if (found := _expressions(function, inputs)) is None:
        return None
    texts, names = found
    scope = {name: getattr(np, name) for name in _FUNCTIONS.values()}
    call = numba.njit(eval(f"lambda {', '.join(names)}: ({', '.join(texts)},)", scope), parallel=True)
    return lambda: call(*names.values())


PEERS: dict[str, Callable[[Workload, Inputs], Contender | None]] = {
    "NumPy": numpy,
    "shadowarray": shadowarray,
    "shared inputs": shared,
    "eager PyTorch": eager_torch,
    "torch.compile": compiled_torch,
    "jax.jit": jitted_jax,
    "numexpr": numexpr,
    "Numba": numba,
}
