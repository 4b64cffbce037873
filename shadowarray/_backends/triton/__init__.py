"""The GPU back end: kernels as generated Triton source, on memory that PyTorch supplies."""
