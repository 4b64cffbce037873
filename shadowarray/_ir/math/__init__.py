"""Functions written in scalar primitives, so that every compiler gets the same implementation."""
