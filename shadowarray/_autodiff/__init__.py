"""Gradients: the tape, the backward walk and its rules. Nothing here is imported until one is taken."""
