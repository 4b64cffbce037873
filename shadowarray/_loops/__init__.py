"""Running the hot loops of a user's program as machine code. docs/loops.md has the design."""
