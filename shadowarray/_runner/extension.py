"""The two names that IPython looks for in `shadowarray`."""

from __future__ import annotations

from typing import Any


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext shadowarray`: from the next cell on, `import numpy` gives `shadowarray.numpy`."""
    from . import notebook

    notebook.load(shell)


def unload_ipython_extension(shell: Any) -> None:
    """`%unload_ext shadowarray`. What has been imported stays as it is."""
    from . import notebook

    notebook.unload(shell)
