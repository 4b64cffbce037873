"""Number formats as inference engines name them, and conversion to and from packed data."""

from ._api.toolbox.descriptor import Precision
from ._api.toolbox.packing import pack, unpack

__all__ = ["Precision", "pack", "unpack"]
