"""The device functions that generated Triton code calls. They import nothing of ours."""
