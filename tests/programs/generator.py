"""Seeded random programs of operations, views, writes, imports, exports, foreign operands and interrupts.

Names that start with v are our arrays, those with n are NumPy's, and those with r may have any library's type. Each
statement is tried on NumPy as it is made, which gives the shapes for the next.
"""

import itertools
import math
import random

import numpy as np

from tests.programs.calls import CALLS, filled
from tests.programs.foreign import KINDS
from tests.programs.reference import Machine

DTYPES = (
    ["float32"] * 4 + ["float64"] * 4 + ["int32", "int64", "uint8", "int16", "bool", "float16", "complex64"]
)
SMALL_SIZES = [1, 2, 3, 3, 4, 5, 7, 8, 16, 17, 33]
# On both sides of the size threshold, of the vector widths and of a reduction's chunks.
LARGE_SHAPES = [
    (16383,),
    (16385,),
    (130, 131),
    (3, 5501),
    (5501, 3),
    (9, 4100),
    (1030, 20),
    (17, 33, 31),
    (40, 7, 65),
]
UNARY = [
    *("abs", "ceil", "floor", "isfinite", "isinf", "isnan", "logical_not", "negative", "positive", "round"),
    *("sign", "sqrt", "square", "trunc", "bitwise_invert", "acos", "acosh", "asin", "asinh", "atan", "atanh"),
    *("cos", "cosh", "exp", "expm1", "log", "log10", "log1p", "log2", "sin", "sinh", "tan", "tanh"),
]
BINARY = [
    *("atan2", "floor_divide", "hypot", "logaddexp", "logical_and", "logical_or", "logical_xor", "maximum"),
    *("minimum", "pow", "remainder", "bitwise_left_shift", "bitwise_right_shift"),
]
OPERATORS = ["+", "+", "-", "-", "*", "*", "/", "<", ">=", "==", "!=", "&", "|", "^"]
REDUCTIONS = ["sum", "sum", "mean", "max", "min", "prod", "var", "std", "any", "all", "count_nonzero"]


def lines_of(statements):
    """Shrinking can then drop any step of a chain."""
    return "\n".join(statements).splitlines()


class Generator:
    machine_class = Machine

    def __init__(self, seed, large):
        self.rng = random.Random(seed)
        self.large = large
        self.machine = self.machine_class(on_numpy=True)
        self.count = 0
        # In turn, so that few programs reach them all.
        self.calls = itertools.islice(itertools.cycle(CALLS), seed % len(CALLS), None)

    def weights(self):
        return {
            self.source: 2, self.elementwise: 7, self.view: 4, self.reduction: 3, self.normalise: 2, self.join: 2,
            self.select: 2, self.write: 4, self.exchange: 2, self.control: 2, self.call: 2, self.chain: 1,
            self.foreign: 2,
        }  # fmt: skip

    def program(self, length):
        makers, statements = self.weights(), []
        while len(statements) < length:
            make = (
                self.rng.choices(list(makers), list(makers.values()))[0]
                if self.machine.arrays("v")
                else self.source
            )
            known = set(self.machine.scope)
            try:
                statement = make()
                self.machine.run(statement)
            except AssertionError:
                return lines_of([*statements, statement])
            except (ValueError, TypeError, IndexError, OverflowError):
                for name in set(self.machine.scope) - known:
                    del self.machine.scope[name]
                continue
            too_big = [name for name, x in self.machine.arrays().items() if x.size > 200_000 or x.ndim > 5]
            if too_big:
                del self.machine.scope[too_big[0]]
            else:
                statements.append(self.disturbed(statement) if self.rng.random() < 0.15 else statement)
        return lines_of(statements)

    def disturbed(self, statement):
        """The statement, with an event at one of the library's lines in one of its parts."""
        parts = statement.splitlines()
        at = self.rng.randrange(len(parts))
        event, line = self.rng.choice(["interrupt", "memory", "read"]), int(2 ** self.rng.uniform(2, 10))
        if not parts[at].startswith("del "):
            parts[at] = f"disturbed({event!r}, {line}, {parts[at]!r})"
        return "\n".join(parts)

    def new(self, prefix="v"):
        self.count += 1
        return f"{prefix}{self.count}"

    def pick(self, fits=lambda x: True, prefix="v"):
        found = [(name, x) for name, x in self.machine.arrays(prefix).items() if fits(x)]
        return self.rng.choice(found[-3:] if self.rng.random() < 0.6 else found)

    def real(self):
        return self.pick(lambda x: x.dtype.kind != "c")

    def partner(self, x, shape=None):
        """A real operand that broadcasts to a shape."""
        shape = x.shape if shape is None else shape

        def fits(y):
            return (
                y.dtype.kind != "c"
                and y.ndim <= len(shape)
                and all(a in (1, b) for a, b in zip(y.shape[::-1], shape[::-1]))
            )

        roll = self.rng.random()
        if roll < 0.25:
            return self.rng.choice(["2", "3", "0.5", "-1.5", "0"])
        if roll < 0.4:
            own = tuple(size if self.rng.random() < 0.7 else 1 for size in shape)
            return f"xp.asarray({self.data(own, self.rng.choice(['float32', 'int32', 'float64']))})"
        return self.pick(fits)[0]

    def data(self, shape, dtype):
        return f"data({self.rng.randrange(1000)}, {shape}, {dtype!r})"

    def shape(self):
        if self.large:
            return self.rng.choice(LARGE_SHAPES)
        return tuple(self.rng.choice(SMALL_SIZES) for _ in range(self.rng.choice([0, 1, 1, 2, 2, 2, 3, 3])))

    def axis(self, x):
        return self.rng.randrange(-x.ndim, x.ndim)

    def axes(self, x):
        return tuple(self.rng.sample(range(x.ndim), self.rng.randint(min(1, x.ndim), x.ndim)))

    def key(self, x, integers=True):
        parts = []
        for size in x.shape:
            start = self.rng.randint(0, min(size, 3))
            choices = [":", ":", f"{start}:", f":{size - start}", "::-1", f"{start}::2", "::-3", "1:-1"]
            parts.append(
                self.rng.choice(choices + [str(self.rng.randrange(-size, size))] * bool(size and integers))
            )
        return ", ".join([*parts, "..."])

    def source(self):
        shape, dtype = self.shape(), self.rng.choice(DTYPES)
        made = [f"xp.asarray({self.data(shape, dtype)})"] * 5 + [
            f"xp.full({shape}, 3, dtype=xp.{dtype})",
            f"xp.zeros({shape}, dtype=xp.{dtype})",
            f"xp.reshape(xp.arange({math.prod(shape)}), {shape})",
            f"xp.eye({self.rng.choice(SMALL_SIZES)}, {self.rng.choice(SMALL_SIZES)}, k={self.rng.randint(-2, 2)})",
        ]
        return f"{self.new()} = {self.rng.choice(made)}"

    def expression(self, name, x):
        if x.dtype.kind == "c":
            return self.rng.choice([f"{name} + {name}", f"xp.conj({name})", f"xp.exp({name})", f"-{name}"])
        forms = [
            lambda: f"{name} {self.rng.choice(OPERATORS)} {self.partner(x)}",
            lambda: f"{self.partner(x)} {self.rng.choice(OPERATORS)} {name}",
            lambda: f"xp.{self.rng.choice(UNARY)}({name})",
            lambda: f"xp.{self.rng.choice(BINARY)}({name}, {self.partner(x)})",
            lambda: f"xp.where(fresh({name} > 0), {name}, {self.partner(x)})",
            lambda: f"xp.astype({name}, xp.{self.rng.choice(DTYPES)})",
            lambda: f"xp.clip({name}, 0, 2)",
        ]
        return self.rng.choices(forms, [4, 2, 3, 2, 1, 1, 0.3 * (x.dtype.kind != "b")])[0]()

    def elementwise(self):
        return f"{self.new()} = fresh({self.expression(*self.pick())})"

    def call(self):
        name, x = self.pick(lambda a: a.size > 0 and a.dtype.kind != "c")
        other = self.pick(lambda a: a.shape == x.shape and a.dtype.kind != "c")[0]
        return f"{self.new()} = fresh({filled(next(self.calls), name, other)})"

    def reshaped(self, x):
        sizes, left = [], x.size
        for _ in range(self.rng.randint(0, 2)):
            sizes.append(self.rng.choice([d for d in range(1, min(left, 200) + 1) if left % d == 0]))
            left //= sizes[-1]
        sizes.insert(self.rng.randint(0, len(sizes)), left)
        return tuple(sizes)

    def view(self):
        name, x = self.pick()
        forms = [
            lambda: f"{name}[{self.key(x)}]",
            lambda: f"{name}[None, {self.key(x)}]",
            lambda: f"xp.permute_dims({name}, {tuple(self.rng.sample(range(x.ndim), x.ndim))})",
            lambda: f"xp.flip({name}, axis={self.axis(x)})",
            lambda: f"xp.reshape({name}, {self.reshaped(x)})",
            lambda: f"xp.expand_dims({name}, axis={self.axis(x)})",
            lambda: f"xp.moveaxis({name}, {self.axis(x)}, {self.axis(x)})",
            lambda: f"xp.broadcast_to({name}, {(self.rng.choice([2, 5]), *x.shape)})",
            lambda: f"xp.{self.rng.choice(['real', 'imag'])}({self.pick(lambda z: z.dtype.kind == 'c')[0]})",
            lambda: f"fresh({name}[{tuple(self.rng.randrange(size) for size in x.shape)}])",
        ]
        return f"{self.new()} = {self.rng.choices(forms, [4, 1, 3, 2, 4, 1, 1, 1, 2, 1])[0]()}"

    def chain(self):
        """Many views in a row. Each reshape of a permuted array is a pending copy, whose index map must compose."""
        source, x = self.pick(lambda y: y.size > 3)
        name = self.new()
        steps = [f"{name} = {source}[...]"]
        for _ in range(self.rng.randint(8, 24)):
            shape = self.reshaped(x)
            order = tuple(self.rng.sample(range(len(shape)), len(shape)))
            step = self.rng.choices(
                [
                    f"xp.permute_dims(xp.reshape({name}, {shape}), {order})",
                    f"xp.flip({name}, axis={self.axis(x)})",
                    f"{name}[..., {self.rng.choice(['1:', ':-1', '::2']) if x.shape[-1] > 3 else ':'}]",
                    f"fresh(xp.roll({name}, 1, axis={self.axis(x)}))",
                    f"fresh({name} + {name})",
                ],
                [12, 2, 2, 1, 1],
            )[0]
            with np.errstate(all="ignore"):
                x = eval(step, self.machine.scope | {name: x})
            steps.append(f"{name} = {step}")
        return "\n".join(steps)

    def foreign(self):
        """An operator or an assignment with another library's object, whose memory is then overwritten."""
        name, x = self.real()
        kind = self.rng.choice(
            [kind for kind, (_, axes) in KINDS.items() if x.ndim in axes or kind == "scalar"]
        )
        shape, dtype = () if kind == "scalar" else x.shape, self.rng.choice(["float32", "float64", "int32"])
        values, operator = self.new("n"), self.rng.choice(["+", "+", "-", "*", "<", "=="])
        other = f"foreign({kind!r}, {values})"
        forms = [
            f"{self.new('r')} = {name} {operator} {other}",
            f"{self.new('r')} = {other} {operator} {name}",
        ]
        if x.flags.writeable and x.dtype.kind == "f" and kind not in ("aloof", "sparse", "duration"):
            forms += [f"{name}[...] = {other}", f"{name}[...] += {other}"]
        steps = [
            f"{values} = {self.data(shape, dtype)}",
            self.rng.choice(forms),
            f"block.close(); {values}[...] = 1",
        ]
        return "\n".join(steps)

    def reduction(self):
        name, x = self.real()
        keepdims = self.rng.random() < 0.5
        forms = [
            lambda: f"xp.{self.rng.choice(REDUCTIONS)}({name}, axis={self.axes(x)}, keepdims={keepdims})",
            lambda: (
                f"xp.arg{self.rng.choice(['max', 'min'])}({name}, axis={self.rng.choice([None, self.axis(x)])})"
            ),
            lambda: f"xp.cumulative_{self.rng.choice(['sum', 'sum', 'prod'])}({name}, axis={self.axis(x)})",
            lambda: f"xp.diff({name} + 0, axis={self.axis(x)})",
            lambda: f"xp.vecdot({name} * 1.0, {name} * 1.0)",
            lambda: f"xp.sum({self.pick()[0]})",
        ]
        return f"{self.new()} = fresh({self.rng.choices(forms, [8, 2, 2, 1, 0.5, 1])[0]()})".replace(
            f"{name} * 1.0", f"fresh({name} * 1.0)"
        )

    def normalise(self):
        """Reduce and broadcast back, as a row kernel does."""
        name, x = self.real()
        axis = self.rng.choice([-1, -1, self.axes(x)]) if x.ndim else None
        reduced = f"xp.{self.rng.choice(REDUCTIONS[:8])}({name}, axis={axis}, keepdims=True)"
        return f"{self.new()} = fresh({name} {self.rng.choice('-/*+')} fresh({reduced}))"

    def join(self):
        name, x = self.pick()
        other = self.pick(lambda y: y.shape == x.shape)[0]
        forms = [
            lambda: f"xp.concat([{name}, {other}, {name}], axis={self.axis(x)})",
            lambda: f"xp.stack([{name}, {other}], axis={self.axis(x)})",
            lambda: (
                f"xp.roll({name}, {self.rng.randint(-3, 3)}, axis={self.rng.choice([None, self.axis(x)])})"
            ),
            lambda: f"xp.tile({name}, {(self.rng.randint(1, 2), self.rng.randint(1, 3))})",
            lambda: f"xp.repeat({name}, {self.rng.randint(1, 3)}, axis={self.axis(x)})",
            lambda: (
                f"xp.tri{self.rng.choice('lu')}({self.pick(lambda y: y.ndim > 1)[0]}, k={self.rng.randint(-1, 1)})"
            ),
        ]
        return f"{self.new()} = fresh({self.rng.choices(forms, [3, 2, 3, 1, 1, 1])[0]()})"

    def indices(self, shape, size):
        return f"xp.asarray(positions({self.rng.randrange(1000)}, {shape}, {size}))" if size else "None + 1"

    def select(self):
        name, x = self.pick(lambda y: y.size > 0 and y.ndim > 0 and y.dtype.kind != "c")
        axis = self.axis(x) % x.ndim
        along = (*x.shape[:axis], 5, *x.shape[axis + 1 :])
        forms = [
            lambda: (
                f"xp.take({name}, {self.indices((self.rng.choice(SMALL_SIZES),), x.shape[axis])}, axis={axis})"
            ),
            lambda: f"xp.take_along_axis({name}, {self.indices(along, x.shape[axis])}, axis={axis})",
            lambda: f"{name}[{':, ' * axis}{self.indices((2, 3), x.shape[axis])}]",
            lambda: f"{name}[{name} != 1]",
            lambda: f"xp.argsort({name} * 1, stable=True)",
            lambda: f"xp.nonzero({name})[0]",
        ]
        return f"{self.new()} = fresh({self.rng.choices(forms, [3, 2, 2, 1, 0.5, 0.5])[0]()})"

    def write(self):
        name, x = self.pick(lambda y: y.flags.writeable and y.dtype.kind != "c")
        key = self.rng.choice(["...", self.key(x), self.key(x)])
        target = eval(f"x[{key}]", {"x": x})
        roll = self.rng.random()
        if roll < 0.15:
            return f"{name}[{name} > 1] = {self.rng.randint(0, 1)}"
        if roll < 0.2 and x.ndim and x.size:
            return f"{name}[{self.indices((3,), x.shape[0])}] = 1"
        if roll < 0.4 and x.ndim and x.shape[-1] > 1:
            key, other = self.rng.sample(["..., 1:", "..., :-1", "..., :0:-1"], 2)
            value = self.rng.choice([f"{name}[{other}]", f"{name}[{other}] * {name}[{key}]"])
        elif roll < 0.6:
            value = self.expression(f"{name}[{key}]", target)
        else:
            value = self.partner(target)
        value = value if value[-1].isdigit() and " " not in value and value[0] != "v" else f"before({value})"
        operator = self.rng.choice(["=", "=", "+=", "-=", "*="])
        if operator == "=" and value.startswith("before"):
            return (
                f"{name}[{key}] = xp.astype({value}, {name}.dtype)"
                if self.casts(value, x)
                else f"{name}[{key}] = {value}"
            )
        return (
            f"{name} {operator} {value}"
            if key == "..." and operator != "="
            else f"{name}[{key}] {operator} {value}"
        )

    def casts(self, value, target):
        """Whether assigning would turn floats into integers, where our rule is not NumPy's."""
        with np.errstate(all="ignore"):
            kind = eval(value, self.machine.scope).dtype.kind
        if kind == "c":
            raise TypeError("assigning complex values to a real array warns")
        return target.dtype.kind in "iu" and kind == "f"

    def exchange(self):
        roll = self.rng.random()
        if roll < 0.2:
            return f"{self.new('n')} = {self.data(self.shape(), self.rng.choice(DTYPES))}"
        if roll < 0.45:
            return f"{self.new('n')} = crossed(np.asarray({self.pick()[0]}))"
        name, x = self.pick(prefix="n")
        if roll < 0.7:
            return f"{self.new()} = xp.asarray(crossed({name}[{self.key(x)}]))"
        return f"block.close(); {name}[{self.key(x)}] = {self.rng.randint(0, 5)}"

    def control(self):
        roll = self.rng.random()
        if roll < 0.6 and len(self.machine.arrays("v")) > 2:
            return f"del {self.rng.choice(list(self.machine.arrays()))}"
        if roll < 0.85:
            return f"xp.evaluate({self.pick()[0]}, {self.pick()[0]}, {self.pick()[0]})"
        return "block.enter_context(xp.assume_unchanged())"


def generate(seed, *, large, length=16, generator=Generator):
    return generator(seed, large).program(length)
