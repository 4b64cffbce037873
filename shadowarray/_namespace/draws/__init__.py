"""Large draws of NumPy's generators, made sooner. Their bits and the state afterwards are NumPy's."""
