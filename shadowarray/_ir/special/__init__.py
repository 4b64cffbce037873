"""Special functions in primitives, and their op table."""
