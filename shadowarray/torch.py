"""Functions of our arrays as differentiable operations of PyTorch's."""

from ._integrations.torch_decorator import function

__all__ = ["function"]
