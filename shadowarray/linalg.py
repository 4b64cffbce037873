"""The `linalg` namespace."""
