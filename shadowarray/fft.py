"""The `fft` namespace."""
