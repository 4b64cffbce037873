"""Running a generated program on shadowarray and on NumPy, and comparing all that it leaves behind."""

import ast
import collections
import contextlib
import warnings
from unittest import mock

import ml_dtypes
import numpy as np
import scipy.special

import shadowarray as xp
from shadowarray._backends.devices import backend_for
from tests.interrupting import run_with
from tests.programs.foreign import foreign, parts_of

# For these, the reference is our own single operation on the reference's operands, after a check against
# NumPy. A fused program must then give the same bits. All other functions must give NumPy's bits.
ROUNDED = {
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cos", "cosh", "exp", "expm1", "hypot"),
    *("log", "log10", "log1p", "log2", "logaddexp", "pow", "sin", "sinh", "tan", "tanh"),
    *(
        "sum",
        "prod",
        "mean",
        "var",
        "std",
        "cumulative_sum",
        "cumulative_prod",
        "vecdot",
        "matmul",
        "tensordot",
    ),
}
# Here our rules differ from NumPy's, for infinities or signed zeros.
OUR_RULES = {"floor_divide", "maximum", "minimum", "max", "min", "clip", "sign"}


# The events that came before their statement had ended.
EVENTS_SEEN = collections.Counter()


def _shared(value):
    return xp.asarray(value) if isinstance(value, np.ndarray) else value


def close_where_tame(name, ours, theirs, operands):
    arrays = [each for each in operands if isinstance(each, np.ndarray)]
    if all(each.dtype.kind != "c" and np.all(np.abs(each.astype(float)) < 100) for each in arrays):
        if ours.dtype.kind in "biu":
            np.testing.assert_array_equal(ours, theirs, err_msg=name)
        elif ours.dtype == np.float64 and "prod" not in name:
            np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-6, err_msg=name)


def _single_operation(name, our_function, their_function):
    def run(*args, **kwargs):
        theirs = their_function(*args, **kwargs)
        try:
            ours = our_function(*map(_shared, args), **kwargs)
        except Exception as error:
            raise AssertionError(f"{name} raised {error!r}") from error
        if isinstance(ours, tuple):
            return [np.array(each) for each in ours]
        ours = np.array(ours)
        # The standard makes eigenvalues complex, where NumPy goes by their values.
        if name != "eigvals":
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), name
            close_where_tame(name, ours, theirs, args)
        return ours

    return run


class _Extension:
    def __init__(self, name, library):
        self.ours, self.theirs = getattr(xp, name), library

    def __getattr__(self, name):
        return _single_operation(name, getattr(self.ours, name), getattr(self.theirs, name))


class Reference:
    """NumPy as a namespace."""

    linalg, fft, special = (
        _Extension("linalg", np.linalg),
        _Extension("fft", np.fft),
        _Extension("special", scipy.special),
    )

    def __getattr__(self, name):
        function = getattr(np, name)
        return (
            _single_operation(name, getattr(xp, name), function) if name in ROUNDED | OUR_RULES else function
        )

    def asarray(self, x, copy=None):
        return np.array(x, order="C") if copy else x

    def reshape(self, x, shape):
        result = np.reshape(x, shape)
        return result if np.may_share_memory(result, x) else np.array(result, order="C")

    def astype(self, x, dtype):
        if x.dtype.kind == "f" and np.dtype(dtype).kind in "iu":
            limits, wide = np.iinfo(dtype), np.nan_to_num(x.astype(np.float64))
            inside = np.clip(wide, limits.min, limits.max).astype(dtype)
            return np.where(wide >= float(limits.max), np.array(limits.max, dtype), inside)
        return x.astype(dtype)

    def nextafter(self, x, toward):
        # The standard's rule for two equal zeros, which NumPy's float16 loop lacks.
        stepped = np.nextafter(x, toward)
        return np.where(np.equal(x, toward), np.asarray(toward, stepped.dtype), stepped)

    def evaluate(self, *arrays):
        pass

    def assume_unchanged(self):
        return contextlib.nullcontext()


def data(seed, shape, dtype):
    rng = np.random.default_rng(seed)
    if dtype == "bool":
        return np.array(rng.random(shape) < 0.5)
    if dtype.startswith(("int", "uint")):
        return np.array(rng.integers(-9 * dtype.startswith("int"), 10, shape), dtype)
    values = rng.uniform(-3, 3, shape)
    return np.array(values + 1j * values**2 if dtype.startswith("complex") else values, dtype)


def positions(seed, shape, size):
    return np.random.default_rng(seed).integers(-size, size, shape)


def _target_of(statement):
    """The array of ours that a statement writes to, if any."""
    match ast.parse(statement).body:
        case [ast.AugAssign(target=target) | ast.Assign(targets=[ast.Subscript() as target])]:
            return ast.unparse(target).partition("[")[0]
    return None


class Machine:
    """Runs statements. `fresh` marks a new result, and `before` a value that is read before a write.

    `crossed` marks what passes between NumPy and our device, which is a copy if its memory is separate.
    """

    expected_warnings = ()

    def __init__(self, on_numpy, writes=None):
        self.on_numpy = on_numpy
        # NumPy's target before and after each disturbed write, in order.
        self.writes = writes or collections.deque()
        self.block = contextlib.ExitStack()
        namespace = Reference() if on_numpy else xp
        copy = (lambda x: np.array(x, order="C")) if on_numpy else (lambda x: x)
        self.scope = {"xp": namespace, "np": np, "data": data, "positions": positions, "block": self.block}
        self.scope |= {"fresh": copy, "before": copy, "foreign": foreign, "disturbed": self.disturbed}
        is_separate = not backend_for(None, "Machine").shares_host_memory
        self.scope["crossed"] = copy if is_separate else lambda x: x

    def disturbed(self, event, line, statement):
        """Run a statement with an error or a signal handler's "read" at some line, and again if that stopped it."""
        target = _target_of(statement)
        if self.on_numpy:
            untouched = target and np.array(self.scope[target])
            exec(statement, self.scope)
            self.writes.append(target and (untouched, np.array(self.scope[target])))
            return
        outcomes = self.writes.popleft()
        error = {"interrupt": KeyboardInterrupt, "memory": MemoryError, "read": ()}[event]

        def happen():
            EVENTS_SEEN[event, bool(target)] += 1
            if error:
                raise error
            xp.evaluate([xp.add(x, x) for x in self.arrays("v").values()])

        try:
            happened = run_with(happen, line, statement, self.scope)
        except error:
            pass
        else:
            assert not (happened and event == "interrupt"), "the interrupt was lost"
            return
        if target:
            found = np.array(self.scope[target])
            with contextlib.suppress(AssertionError):
                return assert_same_bits(found, outcomes[1])
            assert_same_bits(found, outcomes[0], f"{target} is half written")
        exec(statement, self.scope)

    def run(self, statement):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore" if self.on_numpy else "error")
            warnings.filterwarnings("ignore", "the matrix subclass")
            for category in self.expected_warnings:
                warnings.simplefilter("ignore", category)
            exec(statement, self.scope)

    def check(self, name, want):
        assert_same_bits(np.array(self.scope[name]), want, name)

    def arrays(self, prefix="vn"):
        return {name: x for name, x in self.scope.items() if name[0] in prefix and name[1:].isdecimal()}


def assert_same_bits(got, want, name=""):
    """Equal in dtype, shape and every bit, but for the sign and payload of a NaN."""
    got, want = np.asarray(got), np.asarray(want)
    assert (got.shape, got.dtype) == (want.shape, want.dtype), name
    if got.dtype == ml_dtypes.bfloat16:
        got, want = got.astype(np.float32), want.astype(np.float32)
    for a, b in ((got.real, want.real), (got.imag, want.imag)):
        np.testing.assert_array_equal(a, b, err_msg=name)
        if a.dtype.kind == "f":
            np.testing.assert_array_equal(np.signbit(a) & (a == 0), np.signbit(b) & (b == 0), err_msg=name)


def failure_of(statements, machine_class=Machine):
    """What goes wrong on shadowarray, or None. A program that NumPy refuses does not count."""
    reference = machine_class(on_numpy=True)
    try:
        for statement in statements:
            reference.run(statement)
    except AssertionError as error:
        return error
    except Exception:
        return None
    ours, ignored = machine_class(on_numpy=False, writes=reference.writes), []
    try:
        with mock.patch("sys.unraisablehook", lambda what: ignored.append(what.exc_value)), ours.block:
            for statement in statements:
                ours.run(statement)
        assert not ignored, f"a finaliser raised {ignored[0]!r}"
        # Newest first, so that the older ones are still pending when it is computed.
        for name, want in reversed(reference.arrays().items()):
            ours.check(name, want)
        for name, want in reference.arrays("r").items():
            (our_type, our_parts), (their_type, their_parts) = parts_of(ours.scope[name]), parts_of(want)
            assert our_type == their_type, f"{name} is a {our_type}, not a {their_type}"
            for our_part, their_part in zip(our_parts, their_parts, strict=True):
                assert_same_bits(our_part, their_part, name)
    except Exception as error:
        return error
    return None


def shrink(statements, fails=failure_of):
    """Drop statements for as long as the program still fails."""
    while True:
        count = len(statements)
        for at in reversed(range(count)):
            if fails(shorter := statements[:at] + statements[at + 1 :]):
                statements = shorter
        if len(statements) == count:
            return statements
