"""Arithmetic on complex numbers, as pairs of reals."""

from collections.abc import Callable

from ..scalar import Complex, Value, select


def on_each_part(function: Callable[..., Value]) -> Callable[..., Complex]:
    """Apply a real function to the real parts, and to the imaginary ones."""
    return lambda *operands: Complex(*(function(*parts) for parts in zip(*operands)))


def choose(condition: Value, a: Complex, b: Complex) -> Complex:
    return Complex(select(condition, a.re, b.re), select(condition, a.im, b.im))


def equal(z: Complex, w: Complex) -> Value:
    return (z.re == w.re) & (z.im == w.im)


def conj(z: Complex) -> Complex:
    return Complex(z.re, -z.im)


def multiply(z: Complex, w: Complex) -> Complex:
    """Without `fma`, so that it commutes and `z * conj(z)` is real."""
    return Complex(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re)
