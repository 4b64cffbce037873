"""The names of the standard's main namespace."""

import typing as _typing

from .._array.array import Array as Array
from .._calls.conversion import *  # noqa: F403
from .._calls.imports import from_dlpack as from_dlpack
from .constants import *  # noqa: F403
from .creation import *  # noqa: F403
from .data_types import *  # noqa: F403
from .elementwise import *  # noqa: F403
from .indexing import *  # noqa: F403
from .info import *  # noqa: F403
from .joining import *  # noqa: F403
from .linear_algebra import *  # noqa: F403
from .manipulation import *  # noqa: F403
from .ranges import *  # noqa: F403
from .searching import *  # noqa: F403
from .sets import *  # noqa: F403
from .sorting import *  # noqa: F403
from .statistics import *  # noqa: F403
from .utility import *  # noqa: F403

# `import *` would pass over the standard's two underscored names. Type checkers cannot read this list.
if not _typing.TYPE_CHECKING:
    __all__ = [name for name in dir() if not name.startswith("_") or name.startswith("__array_")]
