"""What goes beyond the standard."""
