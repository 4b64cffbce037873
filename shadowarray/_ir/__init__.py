"""What a computation is, apart from where it runs: dtypes, ops, reducers, index maps and kernels."""
