"""Indexing and assignment."""
