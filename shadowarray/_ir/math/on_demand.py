"""The functions as the op table names them. A module is loaded when one is traced, which a cached kernel never is."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..._uninterrupted import imported
from ..dtypes import float64
from ..scalar import Complex, Value


class _Module:
    def __init__(self, name: str) -> None:
        self._name = f"{__package__}.{name}"

    def __getattr__(self, function: str) -> Callable[..., Any]:
        if function.startswith("_"):
            raise AttributeError(function)
        return lambda *operands: getattr(imported(self._name), function)(*operands)


if TYPE_CHECKING:
    from . import complex_arithmetic as complex_arithmetic
    from . import complex_functions as complex_functions
    from . import exact as exact
    from . import exponential as exponential
    from . import integer as integer
    from . import logarithm as logarithm
    from . import parts as parts
    from . import power as power
    from . import trigonometric as trigonometric
else:
    complex_arithmetic, complex_functions = _Module("complex_arithmetic"), _Module("complex_functions")
    exact, integer, power = _Module("exact"), _Module("integer"), _Module("power")
    exponential, logarithm = _Module("exponential"), _Module("logarithm")
    trigonometric, parts = _Module("trigonometric"), _Module("parts")


def on_each_part(function: Callable[..., Value]) -> Callable[..., Complex]:
    """Apply a real function to the real parts, and to the imaginary ones."""
    return lambda *operands: Complex(*(function(*each) for each in zip(*operands)))


def in_double(function: Callable[..., Complex]) -> Callable[..., Complex]:
    """Extend a function to complex64, by computing in float64 and rounding once."""

    def widened(*operands: Complex) -> Complex:
        re, im = function(*(Complex(z.re.to(float64), z.im.to(float64)) for z in operands))
        return Complex(re.to(operands[0].re.dtype), im.to(operands[0].re.dtype))

    return widened
