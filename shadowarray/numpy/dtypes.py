"""`numpy.dtypes` for the arrays of `shadowarray.numpy`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy.dtypes import *  # noqa: F403
else:
    from .._namespace.mirror import mirror

    mirror(globals())
    del TYPE_CHECKING, mirror
