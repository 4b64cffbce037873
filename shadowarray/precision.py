"""Number formats as inference engines name them, and conversion to and from packed data."""

from ._extensions.descriptor import Precision
from ._extensions.packing import pack, unpack

__all__ = ["Precision", "pack", "unpack"]
