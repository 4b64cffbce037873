"""The toolbox: what is neither in the standard nor in NumPy."""
