"""Special functions that fuse like any other, with SciPy's signatures and edge values."""

from ._extensions.special import (
    digamma,
    entr,
    erf,
    erfc,
    erfinv,
    expit,
    gammaln,
    log_ndtr,
    logit,
    ndtr,
    ndtri,
    rel_entr,
    xlog1py,
    xlogy,
)

# The name by which SciPy looks for digamma.
psi = digamma

__all__ = [
    "digamma",
    "entr",
    "erf",
    "erfc",
    "erfinv",
    "expit",
    "gammaln",
    "log_ndtr",
    "logit",
    "ndtr",
    "ndtri",
    "psi",
    "rel_entr",
    "xlog1py",
    "xlogy",
]
