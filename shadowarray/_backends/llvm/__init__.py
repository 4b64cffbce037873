"""The CPU compiler: kernels as explicit vector code through llvmlite."""
