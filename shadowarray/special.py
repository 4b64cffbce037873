"""The `special` namespace."""
