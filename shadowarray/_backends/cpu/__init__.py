"""The CPU: NumPy arrays for memory, kernels compiled by LLVM, and single operations on NumPy."""
