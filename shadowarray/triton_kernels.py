"""In a checkout, this makes the repository's `triton_kernels/` a package of ours.

A wheel installs that folder here, and Python prefers a package to a module of the same name.
"""

from pathlib import Path

__path__ = [str(Path(__file__).resolve().parents[1] / "triton_kernels")]
