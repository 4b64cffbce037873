"""From a graph's structure to a plan of kernels, as pure functions."""
