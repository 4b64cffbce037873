"""NumPy's functions on our engine, by chapter. A chapter's `ENTRIES` are its part of the table."""
