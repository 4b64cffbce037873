"""The kernels of reductions, and of rows that are reduced and then used again."""

from __future__ import annotations

from ..._ir.body import REDUCED_AXES, Body, Pass
from .states import States, StateWriter
from .translate import Translation


def passes_of(body: Body) -> list[Pass]:
    """The body's passes with every store moved to the last, since a store may overwrite what a pass loads."""
    stores = tuple(store for trip in body.passes for store in trip.stores)
    return [Pass(trip.reductions, stores if trip is body.passes[-1] else ()) for trip in body.passes]


def words_kept(body: Body) -> int:
    """The most 32-bit registers that an element occupies between passes, if nothing is computed twice."""
    born: dict[int, int] = {}
    last_use: dict[int, int] = {}
    for number, trip in enumerate(passes_of(body)):
        wanted = body.inputs_of(trip)
        computed = body.needed(wanted, born)
        born.update(dict.fromkeys(computed, number))
        used = wanted + [arg for at in computed for arg in body.instructions[at].args]
        last_use.update(dict.fromkeys(used, number))
    words = {at: -(-body.instructions[at].dtype.itemsize // 4) for at in born if body.axes[at] & REDUCED_AXES}
    return max(
        sum(size for at, size in words.items() if born[at] <= number < last_use[at])
        for number in range(len(body.passes))
    )


def _looped_pass(entry: StateWriter, trip: Pass) -> States:
    wanted = entry.body.inputs_of(trip)
    entry.hoist(wanted)
    states = entry.initial(trip.reductions)
    for scopes in entry.loops(wanted):
        for scope in scopes:
            entry.step(scope, states)
            entry.store(scope, trip.stores, other_readers=bool(states))
    return entry.restored(entry.merge_lanes(states))


def _passes_in_registers(entry: StateWriter) -> None:
    """Each chunk keeps its scope from pass to pass, so nothing is loaded or computed twice."""
    body = entry.body
    scopes = entry.chunks_in_registers()
    for trip in passes_of(body):
        wanted = body.inputs_of(trip)
        entry.hoist(wanted)
        entry.start_loads(scopes, wanted)
        states = entry.initial(trip.reductions)
        for scope in scopes:
            entry.step(scope, states)
            entry.store(scope, trip.stores, other_readers=bool(states))
        entry.scope.values.update(entry.restored(entry.merge_lanes(states)))


def write_reduction(translation: Translation) -> None:
    form, body = translation.form, translation.body
    name = "row_kernel" if len(body.passes) > 1 else "reduce_kernel"
    entry = StateWriter(translation, name, splits=form.two_phases)
    if form.two_phases:
        (trip,) = body.passes
        first, entry = entry, StateWriter(translation, "finish_kernel", splits=False, steps=False)
        partials = first.store_partials(_looped_pass(first, trip), entry)
        entry.scope.values.update(entry.merge_partials(partials, entry.integer("splits")))
    elif form.chunks:
        _passes_in_registers(entry)
    else:
        for trip in passes_of(body):
            entry.scope.values.update(_looped_pass(entry, trip))
    entry.store(entry.scope, body.final_stores, other_readers=True)
