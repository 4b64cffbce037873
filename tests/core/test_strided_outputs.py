"""Each ufunc that runs on NumPy's inner loop writes a strided `out=` where it should, and nowhere else."""

import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp
from shadowarray._ir import dtypes
from shadowarray._ir.dtypes import KIND
from shadowarray._ir.op import OPS
from tests.ir.support import assert_all, converted, identical, quietly

EXACT = {op.numpy: op for op in OPS.values() if isinstance(op.numpy, np.ufunc) and op.numpy_exact}
# Views of a 100 x 8 operand, and of a result of that shape.
VIEWS = [
    (lambda x: x.T, lambda out: out.T),
    (lambda x: x.reshape(-1)[:400], lambda out: out.reshape(-1)[::2]),
    (lambda x: x[:, 0], lambda out: out[:, 3]),
    (lambda x: x[:, 0], lambda out: out.reshape(-1)[:100]),
    (lambda x: x.reshape(-1), lambda out: out.reshape(-1)[::-1]),
    (lambda x: x[:, :3], lambda out: out[:, 2:5]),
]


@pytest.mark.parametrize("namespace", [xp, snp], ids=["standard", "numpy"])
@pytest.mark.parametrize("ufunc", EXACT, ids=lambda ufunc: ufunc.__name__)
def test_every_exact_ufunc(ufunc, namespace):
    op, rng = EXACT[ufunc], np.random.default_rng(0)
    for dtype, (operand, result) in list(op.signatures.items()):
        if dtype is not operand or KIND[dtype] not in op.numpy_exact or dtypes.is_bfloat16(dtype):
            continue
        # The standard's `//` differs from NumPy's at infinities.
        special = [np.nan] if ufunc is np.floor_divide else [np.nan, np.inf]
        choices = [-2.5, 1, 3, 5] + special * (KIND[dtype] in "fc") + [0] * (KIND[dtype] == "b")
        arrays = converted(rng.choice(choices, (ufunc.nin, 100, 8)), dtype)
        for number, (of_operand, of_result) in enumerate(VIEWS):
            want = rng.integers(0, 2, (100, 8)).astype(result)
            got = namespace.asarray(want, copy=True)
            of_result(want)[...] = quietly(ufunc, *(of_operand(x).copy() for x in arrays))
            ours = [of_operand(namespace.asarray(x, copy=True)) for x in arrays]
            function = ufunc if namespace is xp else getattr(snp, ufunc.__name__)
            with np.errstate(all="ignore"):
                function(*ours, out=of_result(got))
            assert_all(identical, np.asarray(got).ravel(), want.ravel(), (), f"{dtype}, view {number}")
