"""`explain`: the plan for pending arrays, as text or in a notebook."""

from __future__ import annotations

import html
import math
from typing import NamedTuple

from .._backends.base import Backend
from .._calls import operands
from .._compiler.graphs import label_of, plan_for
from .._compiler.plan import Entry, Graph, Lowered, Plan
from .._core import LOCK
from .._ir.kernel import Launch
from .._ir.kinds import LOAD
from .._ir.layout import distinct_elements
from .._runtime.evaluate import describe, settle
from .._runtime.handle import Array


def _nbytes(entry: Entry) -> int:
    elements = distinct_elements(entry.shape, entry.attr) if entry.kind == LOAD else math.prod(entry.shape)
    return elements * entry.dtype.itemsize


def _readable(nbytes: int) -> str:
    power = min((len(str(nbytes)) - 1) // 3, 4)
    return f"{nbytes / 1000**power:.3g} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


class _Summary(NamedTuple):
    label: str
    read: int
    written: int
    outputs: list[str]

    @classmethod
    def of(cls, graph: Graph, plan: Plan, kernel: Lowered) -> _Summary:
        outputs = [
            f"{graph[at].dtype} {graph[at].shape}: {plan.reasons[at]}" for at in sorted(kernel.outputs)
        ]
        read, written = (sum(_nbytes(graph[at]) for at in group) for group in (kernel.reads, kernel.outputs))
        return cls(label_of(graph, kernel), read, written, outputs)


class Explanation:
    """A plan that has not been run. Printing it lists the kernels, and why each result is stored."""

    __module__ = "shadowarray"

    def __init__(self, backend: Backend, graph: Graph, plan: Plan) -> None:
        self._backend = backend
        self._launches: list[Launch] = [kernel.launch for kernel in plan.kernels]
        self._summaries = [_Summary.of(graph, plan, kernel) for kernel in plan.kernels]

    @property
    def kernels(self) -> int:
        """The number of kernels."""
        return len(self._summaries)

    @property
    def bytes_read(self) -> int:
        """The size of each kernel's inputs, added up."""
        return sum(summary.read for summary in self._summaries)

    @property
    def bytes_written(self) -> int:
        """The size of each kernel's outputs, added up."""
        return sum(summary.written for summary in self._summaries)

    @property
    def source(self) -> str:
        """The generated code of all the kernels: LLVM IR on the CPU, and Triton otherwise."""
        return "\n\n".join(self._backend.source(launch) for launch in self._launches)

    def _headline(self) -> str:
        if not self.kernels:
            return "Nothing to compute: the values are in memory."
        return (
            f"{self.kernels} kernel{'s' * (self.kernels > 1)} on {self._backend.name}, "
            f"reading {_readable(self.bytes_read)} and writing {_readable(self.bytes_written)}"
        )

    def __repr__(self) -> str:
        lines = [self._headline()]
        for number, (label, read, written, outputs) in enumerate(self._summaries, 1):
            lines += [f"{number}. {label}", f"   reads {_readable(read)}, writes {_readable(written)}"]
            lines += [f"   stores {output}" for output in outputs]
        return "\n".join(lines + ["The generated code is in .source."] * bool(self.kernels))

    def _repr_html_(self) -> str:
        rows = [
            f"<tr><td><details><summary>{html.escape(label)}</summary>"
            f"<pre style='text-align: left'>{html.escape(self._backend.source(launch))}</pre></details></td>"
            f"<td>{_readable(read)}</td><td>{_readable(written)}</td>"
            f"<td>{'<br>'.join(map(html.escape, outputs))}</td></tr>"
            for (label, read, written, outputs), launch in zip(self._summaries, self._launches)
        ]
        header = "<tr><th>kernel</th><th>reads</th><th>writes</th><th>stores</th></tr>"
        return f"<p>{self._headline()}</p>" + f"<table>{header}{''.join(rows)}</table>" * bool(rows)


def explain(x: Array, /, *others: Array) -> Explanation:
    """The kernels that `evaluate` would run for these arrays, without running them.

    Examples
    --------
    >>> x = xp.asarray(np.ones((1000, 500)))
    >>> print(xp.explain(xp.sqrt(xp.sum(x * x, axis=1))))
    1 kernel on cpu, reading 4 MB and writing 8 kB
    1. reduce: multiply, sum, sqrt
       reads 4 MB, writes 8 kB
       stores float64 (1000,): it was asked for
    The generated code is in .source.
    """
    arrays = operands.as_arrays((x, *others), "explain")
    backend = arrays[0]._storage.backend
    with LOCK:
        for each in arrays:
            settle(each._storage)
        roots = {id(node): node for each in arrays if (node := each._storage.node) is not None}
        if not roots:
            return Explanation(backend, (), Plan([], {}))
        structure, _, _ = describe(list(roots.values()))
    graph, _, plan = plan_for(backend.limits, structure, len(roots))
    return Explanation(backend, graph, plan)
