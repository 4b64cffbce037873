"""A body's instructions as Triton: positions, addresses, masks, loads and stores."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..._ir import casts, dtypes
from ..._ir.body import REDUCED_AXES, Load, Store
from ..._ir.dtypes import DType
from ..._ir.kernel import Access, Param
from ..._ir.reduction import Walk
from ..._ir.scalar import register_dtypes
from .form import ELEMENTS, OUTPUTS, Entry, Form, Pair, Pointer, Source, body_of
from .idioms import idioms_of
from .writer import Function, Module, listed, triton_type

# For each pair, the names of its flat index, its two positions, and the length of its inner axis.
_NAMES = {OUTPUTS: ("output", "row", "column", "columns"), ELEMENTS: ("index", "run", "element", "elements")}
# So many loads are started ahead of the arithmetic. At a vector each, they fill a quarter of a thread's registers.
_MOST_LOADS_IN_FLIGHT = 16


def signature_type(dtype: DType) -> str:
    """A dtype as Triton's signatures spell it."""
    return f"{'fp' if dtype.kind == 'f' else dtype.kind}{8 * dtype.itemsize}"


class Scope:
    """The variables that hold positions, masks and instructions' values at some point of a function."""

    def __init__(self, outer: Scope | None = None) -> None:
        # An inner scope shares the values that do not depend on the element.
        self.outer = outer
        self.values: dict[int, Any] = {}
        self.positions: dict[int | Pair, str] = dict(outer.positions) if outer else {}
        self.masks: dict[frozenset[Pair], str] = dict(outer.masks) if outer else {}
        # In skewed rows, the mask of the whole vectors, and the constexpr that says that there are no others.
        self.vectors: tuple[str, str] | None = None
        # In short rows, the steps that share vectors with this one, and itself.
        self.bundle: Sequence[Scope] = ()

    def __contains__(self, at: object) -> bool:
        return at in self.values or (self.outer is not None and at in self.outer.values)

    def __getitem__(self, at: int) -> Any:
        return self.values[at] if at in self.values or self.outer is None else self.outer.values[at]


class Translation:
    """The module of one form, while its entries are being written."""

    def __init__(self, form: Form) -> None:
        self.form = form
        self.body = body_of(form.kernel)
        self.idioms = idioms_of(self.body)
        self.module = Module(form.takes_ptx)
        self.pointers: dict[Pointer, str] = {}
        self.partials: list[DType] = []
        self.entries: list[EntryWriter] = []

    def partial(self, dtype: DType) -> str:
        self.partials.append(casts.memory_dtype(dtype))
        return f"partial{len(self.partials) - 1}"

    def source(self) -> Source:
        kernel = self.form.kernel
        shared = [
            (name, "*" + signature_type(casts.memory_dtype(pointer.access.dtype)))
            for pointer, name in self.pointers.items()
        ]
        shared += [
            (f"partial{number}", "*" + signature_type(dtype)) for number, dtype in enumerate(self.partials)
        ]
        # Scalars travel as integers, because Triton would round a Python float to float32.
        shared += [
            (f"scalar{number}_{part}", "i64" if register.itemsize == 8 else "i32")
            for number in range(kernel.buffers, len(kernel.arguments))
            for part, register in enumerate(register_dtypes(kernel.arguments[number]))
        ]
        entries = []
        for entry in self.entries:
            constexprs = [f"{name}: tl.constexpr" for name in entry.constexprs]
            entry.define([*(name for name, _ in shared), *entry.integers, *constexprs])
            entries.append(Entry(entry.name, tuple(entry.integers.items()), tuple(entry.constexprs)))
        definitions = "\n\n".join(self.module.definitions)
        return Source(definitions, tuple(entries), tuple(self.pointers), tuple(self.partials), tuple(shared))


class EntryWriter(Function):
    """A kernel function. Asking for an integer or a constexpr by name makes it a parameter."""

    def __init__(self, translation: Translation, name: str) -> None:
        super().__init__(translation.module, name)
        translation.entries.append(self)
        self.translation = translation
        self.form = translation.form
        self.body = translation.body
        self.integers: dict[str, DType] = {}
        self.constexprs: dict[str, None] = {}
        self.scope = Scope()

    def integer(self, name: str) -> str:
        self.integers[name] = self.form.counter
        return name

    def constexpr(self, name: str) -> str:
        self.constexprs[name] = None
        return name

    def program_number(self) -> str:
        return "tl.program_id(0)" + ("" if self.form.counter == dtypes.int32 else ".to(tl.int64)")

    def divide(self, flat: str, size: str, group: str = "1") -> str:
        """The call that gives the quotient and remainder by an integer parameter."""
        divisor = [self.integer(size + suffix) for suffix in ("", "_magic", "_shift")]
        return f"unflatten({flat}, {listed(divisor)}, {group})"

    def locate(self, scope: Scope, pair: Pair, flat: str, whole: str | None = None) -> None:
        """Give `scope` the positions and the mask for flat indices along a pair."""
        flat = self.place_flat(scope, pair, flat)
        count = self.integer("outputs" if pair == OUTPUTS else "count")
        inside = f"{flat} < {count}" if whole is None else f"below({flat}, {count}, {whole})"
        scope.masks[frozenset([pair])] = self.let(inside, "inside")

    def place_flat(self, scope: Scope, pair: Pair, flat: str) -> str:
        flat_name, outer_name, inner_name, inner_size = _NAMES[pair]
        flat = self.let(flat, flat_name)
        self.place(scope, pair, flat)
        if pair in self.form.nested:
            outer, inner = self.names(1, outer_name)[0], self.names(1, inner_name)[0]
            group = self.constexpr("GROUP") if pair == self.form.dense else "1"
            self.line(f"{outer}, {inner} = {self.divide(flat, inner_size, group)}")
            self.place(scope, pair[0], outer)
            self.place(scope, pair[1], inner)
        else:
            self.place(scope, pair[1], flat)
        return flat

    def place(self, scope: Scope, axis: int | Pair, position: str) -> None:
        narrows = self.form.counter != self.form.kernel.index_dtype
        scope.positions[axis] = f"{position}.to(tl.int32)" if narrows else position

    def mask(self, scope: Scope, pairs: Iterable[Pair]) -> str:
        key = frozenset(pairs)
        if key not in scope.masks:
            scope.masks[key] = self.let(
                f"{self.mask(scope, [OUTPUTS])} & {self.mask(scope, [ELEMENTS])}", "inside"
            )
        return scope.masks[key]

    def hoist(self, wanted: Iterable[int]) -> None:
        """Compute, outside any loop, those values behind `wanted` that are the same for every element."""
        needed = self._needed(wanted, self.scope)
        self.compute(self.scope, [at for at in needed if not self.body.axes[at] & REDUCED_AXES])

    def _needed(self, wanted: Iterable[int], known: Scope) -> list[int]:
        """`Body.needed`, without the steps that an idiom skips."""
        kept = set(wanted)
        needed = self.body.needed(kept, known)
        for at in reversed(needed):
            if at in kept:
                kept.update(self.translation.idioms.get(at, self.body.instructions[at]).args)
        return [at for at in needed if at in kept]

    def start_loads(self, scopes: Sequence[Scope], wanted: Iterable[int]) -> None:
        """Write the next loads behind `wanted`, to be in flight together. No compiler moves one across a branch."""
        loads = [at for at in self._needed(wanted, scopes[0]) if self.body.instructions[at].op == "load"]
        for scope in scopes:
            for at in self._needed(loads[:_MOST_LOADS_IN_FLIGHT], scope):
                self._write(scope, at)

    def compute(self, scope: Scope, wanted: Sequence[int]) -> list[Any]:
        for at in self._needed(wanted, scope):
            if at not in scope and self.body.instructions[at].op == "load":
                self.start_loads([scope], wanted)
            self._write(scope, at)
        return [scope[at] for at in wanted]

    def _write(self, scope: Scope, at: int) -> None:
        if at in scope:
            return
        op, dtype, args, attr = self.body.instructions[at]
        if idiom := self.translation.idioms.get(at):
            if "THREADS" in idiom.spelling:
                self.constexpr("THREADS")
            scope.values[at] = self.let(idiom.spelling.format(*(scope[arg] for arg in idiom.args)))
        elif op == "load":
            self._load(scope, at)
        elif op == "position":
            scope.values[at] = scope.positions.get(attr) or self.constant(0, dtype)
        elif op == "param":
            scope.values[at] = self._index(Param(attr))
        elif op == "scalar":
            narrow = triton_type(dtypes.SIGNED_OF_SIZE[dtype.itemsize])
            bits = f"scalar{attr[0]}_{attr[1]}" + (f".to({narrow})" if dtype.itemsize < 4 else "")
            scope.values[at] = self.primitive("bitcast", dtype, [bits], None)
        else:
            scope.values[at] = self.primitive(op, dtype, [scope[arg] for arg in args], attr)

    def _index(self, number: int | Param) -> str:
        if not isinstance(number, Param):
            return str(number)
        self.integers[f"param{number.number}"] = self.form.kernel.index_dtype
        return f"param{number.number}"

    def _pointer(self, pointer: Pointer) -> str:
        pointers = self.translation.pointers
        return pointers.setdefault(pointer, f"pointer{len(pointers)}")

    def _extra(self, scope: Scope, at: int) -> str:
        """A computed offset. The compiler cannot see through a quotient that it is the same along a row."""
        outer, inner = self.form.dense
        axes = self.body.axes[at]
        if self.form.dense in self.form.nested and outer in axes and inner not in axes:
            groups = ("" if self.form.kernel.walk is Walk.NONE else "1, ") + self.constexpr("GROUP")
            return f"tl.max_constancy({scope[at]}, [{groups}])"
        return str(scope[at])

    def row_offset(self, access: Access) -> str:
        """Where each output's elements start, from a pointer that includes the access's offset."""
        return self._offset(
            self.scope, Pointer(access, includes_offset=True, mirrored=False), None, [OUTPUTS]
        )

    def _skewed_pointers(self, pointer: Pointer, offset: str) -> str:
        aligned = f"tl.multiple_of(tl.max_contiguous({offset}, [1, VECTOR]), [1, VECTOR])"
        return f"{self._pointer(pointer)} + {aligned}"

    def _offset(self, scope: Scope, pointer: Pointer, extra: int | None, masked: Sequence[Pair]) -> str:
        """An access's offsets from its pointer, with a lane for each lane of the mask."""
        access = pointer.access
        terms = [] if pointer.includes_offset or access.offset == 0 else [self._index(access.offset)]
        missing = []
        for pair in (OUTPUTS, ELEMENTS):
            if (access, pair) in self.form.flat:
                terms.append(scope.positions[pair])
                continue
            axes = [axis for axis in pair if access.strides[axis] != 0 and axis in scope.positions]
            for axis in axes:
                position, stride = scope.positions[axis], access.strides[axis]
                if pointer.mirrored and axis == self.form.dense[1]:
                    terms.append(f"mirror_groups({position}, {self.constexpr('GROUP')})")
                else:
                    terms.append(position if stride == 1 else f"{position} * {self._index(stride)}")
            if pair in masked and (not axes or self.form.kernel.transposes):
                missing.append(pair)
        if extra is not None:
            terms.append(self._extra(scope, extra))
        offset = " + ".join(terms) or self.constant(0, self.form.kernel.index_dtype)
        return f"spread({offset}, {self.mask(scope, missing)})" if missing else f"({offset})"

    def _load(self, scope: Scope, at: int) -> None:
        instruction = self.body.instructions[at]
        load: Load = instruction.attr
        access, args = load.access, instruction.args
        is_complex = access.dtype in dtypes.COMPONENT
        descends = access.strides[self.form.dense[1]] == -1 and not self.form.kernel.transposes
        # With an extra or a guard, the offset may be all that keeps the sum within the index dtype.
        pointer = Pointer(access, includes_offset=not args, mirrored=descends and not args and not is_complex)
        pairs = [pair for pair in (OUTPUTS, ELEMENTS) if self.body.axes[at] & set(pair)]
        offset = self._offset(scope, pointer, args[0] if load.has_extra else None, pairs)
        mask = self.mask(scope, pairs) if pairs else self.constant(1, dtypes.bool_)
        if load.has_guard:
            mask = f"{mask} & {scope[args[-1]]}"
        if is_complex:
            parts = self.unpack(2, f"load_complex({self._pointer(pointer)}, {offset}, {mask})")
            for other, (op, _, operands, attr) in enumerate(self.body.instructions):
                if op == "load" and operands == args and attr._replace(part=load.part) == load:
                    scope.values[other] = parts[attr.part]
            return
        if scope.bundle and access in self.form.bundled and not args:
            # Steps are written in order, so this is the first.
            load_all = "load_two" if len(scope.bundle) == 2 else "load_four"
            values = self.unpack(len(scope.bundle), f"{load_all}({self._pointer(pointer)}, {offset}, {mask})")
            for step, value in zip(scope.bundle, values):
                step.values[at] = value
            return
        if scope.vectors and access in self.form.skewed and not args:
            loaded = f"load_skewed({listed(self._skewed_pointers(pointer, offset), mask, scope.vectors)})"
        else:
            loaded = f"tl.load({self._pointer(pointer)} + {offset}, {mask})"
        scope.values[at] = self.let(f"reverse_groups({loaded}, GROUP)" if pointer.mirrored else loaded)

    def store(self, scope: Scope, stores: Sequence[Store], *, other_readers: bool) -> None:
        """Compute and make stores. `other_readers` says that loaded values went elsewhere too."""
        self.compute(scope, [at for store in stores for at in store.inputs])
        if stores and len(stores) + other_readers > 1:
            # A store may overwrite what another thread loads for another result.
            self.line("tl.debug_barrier()")
        pairs = [OUTPUTS] if scope.outer is None else [OUTPUTS, ELEMENTS]
        for store in stores:
            pointer = Pointer(store.access, includes_offset=store.extra is None, mirrored=False)
            if scope.bundle and store.access in self.form.bundled and store.extra is None:
                if scope is scope.bundle[-1]:
                    self._store_bundle(scope.bundle, pointer, store.values[0])
                continue
            offset = self._offset(scope, pointer, store.extra, pairs)
            rest = listed([scope[at] for at in store.values], self.mask(scope, pairs))
            if len(store.values) == 2:
                self.line(f"store_complex({self._pointer(pointer)}, {offset}, {rest})")
            elif scope.vectors and store.access in self.form.skewed and store.extra is None:
                self.line(
                    f"store_skewed({listed(self._skewed_pointers(pointer, offset), rest, scope.vectors)})"
                )
            else:
                self.line(f"tl.store({self._pointer(pointer)} + {offset}, {rest})")

    def _store_bundle(self, steps: Sequence[Scope], pointer: Pointer, at: int) -> None:
        pairs = [OUTPUTS, ELEMENTS]
        offset, mask = self._offset(steps[0], pointer, None, pairs), self.mask(steps[0], pairs)
        values = [f"spread({step[at]}, {mask})" for step in steps]
        while half := len(values) // 2:
            values = [f"tl.join({a}, {b})" for a, b in zip(values[:half], values[half:])]
        self.line(f"store_steps({self._pointer(pointer)}, {offset}, {values[0]}, {mask})")
