"""The one NumPy layer: a table of functions, and the dispatchers that serve both array classes from it."""
