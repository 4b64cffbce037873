"""The kernels of a scan.

A program scans its span one block at a time, and carries the state from block to block. When several share a
row, a first phase reduces each span, and each program of the second starts from the spans before its own.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..._ir.reduction import Reduction
from .states import StateWriter
from .translate import Translation
from .writer import Function, Module, listed


def _states_before(module: Module, reduction: Reduction, axis: int) -> str:
    """A function from the carried state and each lane's own, to the state before each lane and after all."""
    size = len(reduction.state_dtypes)

    def write(function: Function) -> Sequence[str]:
        carried, own, before, after = (
            function.names(size, name) for name in ("carried", "own", "before", "after")
        )
        results = listed(before, after)
        with function.block(f"if {own[0]}.shape[{axis}] == 1"):
            function.line(
                f"{results} = {listed(carried, function.call('merge', reduction.merge, carried, own))}"
            )
        with function.block("else"):
            even, odd = zip(*(function.unpack(2, f"unweave({value}, {axis})") for value in own))
            paired = function.call("merge", reduction.merge, even, odd)
            before_even = function.names(size)
            function.line(f"{listed(before_even, after)} = {function.name}({listed(carried, paired)})")
            before_odd = function.call("merge", reduction.merge, before_even, even)
            for name, *halves in zip(before, before_even, before_odd):
                function.line(f"{name} = weave({listed(halves)}, {axis})")
        function.line(f"return {results}")
        return [*carried, *own]

    return module.helper("states_before", (reduction.merge, axis), write)


def write_scan(translation: Translation) -> None:
    form, body = translation.form, translation.body
    (at,) = (at for at, instruction in enumerate(body.instructions) if instruction.op == "scan")
    inputs = body.instructions[at].args
    # With a single element, the stores need no stride along it and count as final ones.
    stores = [*(store for trip in body.passes for store in trip.stores), *body.final_stores]
    totals = StateWriter(translation, "totals_kernel", splits=True) if form.two_phases else None
    entry = StateWriter(translation, "scan_kernel", splits=form.two_phases)
    reduction = entry.reduction(at)
    init = entry.inline(reduction.init, ())
    if totals:
        totals.hoist(inputs)
        states = totals.initial([at])
        for (scope,) in totals.loops(inputs):
            totals.step(scope, states)
        partials = totals.store_partials(totals.merge_lanes(states), entry)
        carried = entry.merge_partials(partials, "split")[at]
    else:
        carried = [entry.let(f"spread({value}, output)", "carried") for value in init]
    entry.hoist([value for store in stores for value in store.inputs])
    for (scope,) in entry.loops(inputs):
        elements = entry.compute(scope, inputs)
        # Lanes past the end hold anything, but come after every lane that is stored.
        own = [
            f"tl.broadcast_to({value}, {entry.shape})"
            for value in entry.call("step", reduction.step, init, elements)
        ]
        before = entry.names(len(init))
        scan = _states_before(entry.module, reduction, entry.axis)
        entry.line(f"{listed(before, carried)} = {scan}({listed(carried, own)})")
        scope.values.update(entry.restored({at: entry.call("step", reduction.step, before, elements)}))
        entry.store(scope, stores, other_readers=False)
