"""Generated programs for `shadowarray.numpy`. The reference is NumPy as it is, with its scalars, layouts and casts."""

import contextlib
import itertools
import re
import types

import numpy as np

import shadowarray as xp
import shadowarray.numpy as snp
from shadowarray._backends.devices import backend_for
from tests.programs import reference
from tests.programs.generator import DTYPES, Generator

# As in `reference`, these are first checked against NumPy, and then must keep their bits when they fuse.
OUR_BITS = {
    *(reference.ROUNDED - {"matmul", "tensordot", "vecdot"}),
    *(
        "angle",
        "average",
        "clip",
        "cumsum",
        "exp2",
        "fmax",
        "fmin",
        "max",
        "maximum",
        "min",
        "minimum",
        "nanmean",
    ),
    *("nansum", "norm", "ptp", "sinc", "trapezoid"),
}
# `{x}` is a real array, `{y}` one of its shape, `{a}` one of its axes and `{t}` a dtype.
CALLS = [
    *(
        f"xp.{name}({{x}})"
        for name in ["angle", "atleast_2d", "atleast_3d", "average", "spacing", "copy", "degrees", "exp2"]
    ),
    *(
        f"xp.{name}({{x}})"
        for name in ["nan_to_num", "ones_like", "radians", "ravel", "sinc", "squeeze", "zeros_like"]
    ),
    *(f"xp.{name}({{x}}, {{a}})" for name in ["argmax", "cumsum", "nanmean", "nansum", "ptp", "sort"]),
    *(
        f"xp.{name}({{x}}, {{y}})"
        for name in ["allclose", "append", "array_equal", "fmax", "fmin", "fmod", "heaviside", "isclose"]
    ),
    *(f"xp.{name}([{{x}}, {{y}}])" for name in ["array", "column_stack", "dstack", "hstack", "vstack"]),
    *(f"xp.array({{x}}, {{t}}, order={order!r})" for order in "CFAK"),
    *(f"{{x}}.{name}({order!r})" for name in ("copy", "flatten", "ravel") for order in "CFK"),
    *(f"xp.round({{x}}, {decimals})" for decimals in (-1, 0, 2)),
    "xp.asfortranarray({x})",
    "xp.ascontiguousarray({x})",
    "({x} * 300).astype({t})",
    "{x}.T",
    "{x}.reshape(-1, order='F')",
    "{x}.any({a})",
    "{x} // {y}",
    "divmod({x}, 2)[1]",
    "abs({x}) ** 0.5",
    "{x} ** 2",
    "xp.add({x}, {y}, dtype=xp.float64)",
    "xp.multiply({x}, {y}, out=xp.ones_like({x}, float), where={x} > 0)",
    "xp.logical_or.reduce({x}, {a})",
    "xp.subtract.outer({x}.ravel()[:5], {y})",
    "xp.select([{x} > 1, {y} < 0], [{x}, {y}], 1)",
    "xp.polyval([2, 0.5, 1], {x})",
    "xp.gradient({x}, 0.5, axis={a})",
    "xp.trapezoid({x}, axis={a})",
    "xp.linalg.norm({x})",
    "xp.linalg.norm({x}, axis={a})",
    "xp.meshgrid({x}.ravel()[:150], {y}.ravel()[:140])[1]",
    "xp.outer({x}.ravel()[:150], {y}.ravel()[:140])",
    "xp.cross({x}[..., [0, -1, 0]], {y}[..., [-1, 0, 0]].astype(float))",
    "xp.pad({x}, 1, 'edge')",
    "xp.unique({x} > 0)",
    "xp.interp({x}, [0, 1], [3, 5])",
    "xp.indices({x}.shape)",
    "xp.mgrid[: {x}.shape[0], 0:1:7j]",
]


def assert_same_kind(got, want, name=""):
    """Ours for NumPy's array, with its dtype, shape and layout. Any other result has NumPy's own type."""
    assert type(got) is (snp.ndarray if type(want) is np.ndarray else type(want)), name
    if isinstance(want, np.ndarray):
        assert (got.shape, got.dtype) == (want.shape, want.dtype), name
        steps = [[n for n, size in zip(x.strides, x.shape) if size > 1 and x.size] for x in (got, want)]
        assert steps[0] == steps[1], f"{name} has strides {got.strides}, not {want.strides}"


def _is_separate():
    return not backend_for(None, "test").shares_host_memory


def _as_ours(x, **options):
    """It takes a named device for `asarray` to make ours of NumPy's array."""
    device = xp.get_default_device() if type(x) is np.ndarray else None
    return snp.asarray(x, device=device, **options)


def _single_operation(name, our_function, their_function):
    def run(*args, **kwargs):
        theirs = their_function(*args, **kwargs)
        try:
            ours = our_function(*[_as_ours(x) if type(x) is np.ndarray else x for x in args], **kwargs)
        except Exception as error:
            raise AssertionError(f"{name} raised {error!r}") from error
        assert_same_kind(ours, theirs, name)
        reference.close_where_tame(name, np.asarray(ours), theirs, args)
        return np.array(ours) if type(ours) is snp.ndarray else ours

    return run


class _Namespace:
    def __init__(self, module, **more):
        self.module = module
        vars(self).update(more)

    def __getattr__(self, name):
        found = getattr(self.module, name)
        # On a GPU, products are not NumPy's either.
        is_ours = self.module is np and (name in OUR_BITS or (name in reference.ROUNDED and _is_separate()))
        return _single_operation(name, getattr(snp, name), found) if is_ours else found


class DropInMachine(reference.Machine):
    # NumPy's own scalars warn.
    expected_warnings = (RuntimeWarning,)

    def __init__(self, on_numpy, writes=None):
        super().__init__(on_numpy, writes)
        if on_numpy:
            linalg = types.SimpleNamespace(norm=_single_operation("norm", snp.linalg.norm, np.linalg.norm))
            extras = {"evaluate": lambda *arrays: None, "assume_unchanged": contextlib.nullcontext}
            self.scope["xp"] = _Namespace(np, linalg=linalg, **extras)
            self.scope["before"] = lambda x: x.copy("K")
        else:
            extras = {
                "evaluate": lambda *arrays: xp.evaluate([x for x in arrays if type(x) is snp.ndarray]),
                "assume_unchanged": xp.assume_unchanged,
                "asarray": _as_ours,
            }
            self.scope["xp"] = _Namespace(snp, **extras)
        self.scope["crossed"] = lambda x: x
        self.scope["fresh"] = lambda x: np.asarray(x)[()] if type(x) in (bool, int) else x

    def check(self, name, want):
        if name[0] == "v":
            assert_same_kind(self.scope[name], want, name)
        super().check(name, want)


class DropInGenerator(Generator):
    machine_class = DropInMachine

    def __init__(self, seed, large):
        super().__init__(seed, large)
        self.calls = itertools.islice(itertools.cycle(CALLS), 5 * seed % len(CALLS), None)

    def weights(self):
        return super().weights() | {self.call: 10}

    def call(self):
        name, x = self.pick(lambda a: a.size > 0 and a.ndim > 0 and a.dtype.kind != "c")
        other = self.pick(lambda a: a.shape == x.shape and a.dtype.kind != "c")[0]
        call = next(self.calls).format(x=name, y=other, a=self.axis(x), t=f"xp.{self.rng.choice(DTYPES)}")
        return f"{self.new()} = fresh({call})"

    def view(self):
        statement = super().view()
        if any(np.isscalar(self.machine.scope[name]) for name in re.findall(r"(v\d+)\[", statement)):
            raise TypeError("a subscript of NumPy's scalar is NumPy's array")
        return statement

    def casts(self, value, target):
        """An assignment casts as NumPy's does."""
        super().casts(value, target)
        return False
