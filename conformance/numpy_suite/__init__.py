"""NumPy's own installed tests, with `shadowarray.numpy` in its place."""
