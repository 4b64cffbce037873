"""The names that the main namespace has beyond the standard."""
