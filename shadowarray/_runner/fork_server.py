"""The first module that a fork server preloads, so that the user's modules after it get our NumPy."""

from . import processes

processes.start()
