"""NumPy's signatures, and the table that serves its functions, its ufuncs and our methods."""
