"""Counter-based random numbers, which fuse into what consumes them."""

from ._extensions.generator import Generator, default_rng

__all__ = ["Generator", "default_rng"]
