"""The op table of `shadowarray.special`."""

from collections.abc import Callable

from ..op import Cost, Op, Widen
from ..scalar import Value
from . import entropy, gamma, normal

_PRODUCT = "it is a product or quotient of rounded factors"
_REFLECTED = _PRODUCT + "; below zero two terms cancel, and the bound counts their float64 ULPs"


def _special(function: Callable[..., Value], max_ulp: float, why: str = _PRODUCT) -> Op:
    return Op(
        function.__name__,
        function.__code__.co_argcount,
        {"f": function},
        widen=Widen.TO_FLOAT64,
        cost=Cost.HEAVY,
        max_ulp=max_ulp,
        why=why if max_ulp > 2 else "",
    )


ERF = _special(normal.erf, 2)
ERFC = _special(normal.erfc, 4)
ERFINV = _special(normal.erfinv, 3)
NDTR = _special(normal.ndtr, 4)
NDTRI = _special(normal.ndtri, 3)
LOG_NDTR = _special(normal.log_ndtr, 5)
GAMMALN = _special(gamma.gammaln, 5, _REFLECTED)
DIGAMMA = _special(gamma.digamma, 6, _REFLECTED)
EXPIT = _special(entropy.expit, 3)
LOGIT = _special(entropy.logit, 2)
XLOGY = _special(entropy.xlogy, 3)
XLOG1PY = _special(entropy.xlog1py, 3)
ENTR = _special(entropy.entr, 3)
REL_ENTR = _special(entropy.rel_entr, 3)
