"""`x[key]` for keys with integer or bool arrays."""
