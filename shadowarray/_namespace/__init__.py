"""The modules, functions and classes of `shadowarray.numpy`, made from NumPy's own."""
