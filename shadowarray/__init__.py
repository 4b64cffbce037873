"""An Array API namespace whose chains of operations run as single fused kernels."""

# isort: off
from ._api.standard import *  # noqa: F403
from ._api.control import *  # noqa: F403
from ._api.explanation import *  # noqa: F403
from ._api.extras.names import *  # noqa: F403
from ._api.toolbox import *  # noqa: F403
from . import _frameworks, fft, linalg, precision, random, special  # noqa: F401
from ._version import VERSION as __version__  # noqa: F401
