"""Counter-based random numbers, which fuse into what consumes them."""

from ._api.toolbox.generator import Generator, default_rng

__all__ = ["Generator", "default_rng"]
