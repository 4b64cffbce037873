"""The op table of `shadowarray.special`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..op import Cost, Op, Widen
from ..scalar import Value
from . import entropy, gamma, normal

_ROOT_PI, _ROOT_TAU = math.sqrt(math.pi), math.sqrt(math.tau)
_PRODUCT = "it is a product or quotient of rounded factors"
_REFLECTED = _PRODUCT + "; below zero two terms cancel, and the bound counts their float64 ULPs"


def _special(
    function: Callable[..., Value],
    max_ulp: float,
    why: str = _PRODUCT,
    *,
    derivative: Sequence[Callable[..., Any]],
) -> Op:
    return Op(
        function.__name__,
        function.__code__.co_argcount,
        {"f": function},
        widen=Widen.TO_FLOAT64,
        cost=Cost.HEAVY,
        max_ulp=max_ulp,
        why=why if max_ulp > 2 else "",
        derivative=derivative,
    )


ERF = _special(normal.erf, 2, derivative=[lambda xp, g, x: g * (xp.exp(-x * x) * (2 / _ROOT_PI))])
ERFC = _special(normal.erfc, 4, derivative=[lambda xp, g, x: g * (xp.exp(-x * x) * (-2 / _ROOT_PI))])
ERFINV = _special(normal.erfinv, 3, derivative=[lambda xp, g, y: g * (xp.exp(y * y) * (_ROOT_PI / 2))])
NDTR = _special(normal.ndtr, 4, derivative=[lambda xp, g, x: g * (xp.exp(x * x * -0.5) * (1 / _ROOT_TAU))])
NDTRI = _special(normal.ndtri, 3, derivative=[lambda xp, g, y: g * (xp.exp(y * y * 0.5) * _ROOT_TAU)])
LOG_NDTR = _special(normal.log_ndtr, 5, derivative=[lambda xp, g, x, y: g * xp.density_over_ndtr(x, y)])
GAMMALN = _special(gamma.gammaln, 5, _REFLECTED, derivative=[lambda xp, g, x: g * xp.digamma(x)])
DIGAMMA = _special(gamma.digamma, 6, _REFLECTED, derivative=[lambda xp, g, x: g * xp.trigamma(x)])
EXPIT = _special(entropy.expit, 3, derivative=[lambda xp, g, y: g * (y * (1 - y))])
LOGIT = _special(
    entropy.logit, 2, derivative=[lambda xp, g, x: xp.where((x >= 0) & (x <= 1), g / (x * (1 - x)), math.nan)]
)
XLOGY = _special(
    entropy.xlogy,
    3,
    derivative=[
        lambda xp, g, a, b: xp.where((a == 0) & (b <= 0), 0, g * xp.log(xp.like(g, b))),
        lambda xp, g, a, b: g * a / b,
    ],
)
XLOG1PY = _special(
    entropy.xlog1py,
    3,
    derivative=[
        lambda xp, g, a, b: xp.where((a == 0) & (b <= -1), 0, g * xp.log1p(xp.like(g, b))),
        lambda xp, g, a, b: g * a / (b + 1),
    ],
)
ENTR = _special(entropy.entr, 3, derivative=[lambda xp, g, x: g * (-1 - xp.log(x))])
REL_ENTR = _special(
    entropy.rel_entr,
    3,
    derivative=[lambda xp, g, a, b: g * (xp.log(a / b) + 1), lambda xp, g, a, b: -g * a / b],
)
