"""User-defined reducers, and tools for inference code."""
