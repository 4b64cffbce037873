"""What users miss in the standard: NumPy's methods, spellings and everyday functions."""
