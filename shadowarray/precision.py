"""The `precision` namespace."""
