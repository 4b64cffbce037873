"""Running a user's program, unedited, with NumPy swapped in its own modules."""
