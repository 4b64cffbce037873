"""The names of the standard's main namespace."""

from .array import Array as Array
from .conversion import *  # noqa: F403
from .data_types import *  # noqa: F403
from .elementwise import *  # noqa: F403
from .linear_algebra import *  # noqa: F403
from .manipulation import *  # noqa: F403
from .statistics import *  # noqa: F403
