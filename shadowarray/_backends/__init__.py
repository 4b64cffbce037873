"""Devices and their memory. A back end runs finished kernels and never decides what fuses."""
