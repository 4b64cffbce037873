"""The public functions, a module per chapter of the standard. Each checks, then records."""

# `array` and the modules behind its methods import one another, which works only in this order.
from . import array as array
