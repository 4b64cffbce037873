"""The `random` namespace."""
