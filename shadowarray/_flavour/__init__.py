"""The NumPy flavour: what stands behind the names of `shadowarray.numpy`."""
