"""The names that the main namespace has beyond the standard."""

from .._array import pickling
from .._array.pickling import *  # noqa: F403
from . import contraction, medians, nan_reductions, padding, spellings
from .contraction import *  # noqa: F403
from .medians import *  # noqa: F403
from .nan_reductions import *  # noqa: F403
from .padding import *  # noqa: F403
from .spellings import *  # noqa: F403

__all__: list[str] = []
__all__ += contraction.__all__
__all__ += medians.__all__
__all__ += nan_reductions.__all__
__all__ += padding.__all__
__all__ += pickling.__all__
__all__ += spellings.__all__
