"""NumPy's namespace on shadowarray's engine: `import shadowarray.numpy as np`.

Every name of the installed NumPy is here. What can fuse does, and NumPy runs the rest on the same memory.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy import *  # noqa: F403
else:
    from .._array.ndarray import ndarray as ndarray
    from .._namespace.mirror import mirror

    mirror(globals())
    del TYPE_CHECKING, mirror
