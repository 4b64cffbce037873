"""Pending work: recording it, guarding it against writes, and cutting it into kernels."""
