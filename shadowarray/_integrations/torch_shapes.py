"""The shapes of a function's results as formulas in sizes that may change, found by trying it at several.

`torch.compile` needs them before any values exist. Sizes may be its symbolic integers, and comparing one makes a
guard: so a formula is used only within the sizes that it was tried at, and a size that fits none is fixed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

_MOST_DIVISOR = 16
# A size is tried at up to this multiple, while the inputs stay under this many elements.
_MOST_FACTOR, _MOST_ELEMENTS = 256, 1 << 22


class Outcome(NamedTuple):
    """A trial's results: all that must not change, every size of every result, and whether it computed nothing."""

    kinds: Any
    sizes: tuple[int, ...]
    is_lazy: bool


class _Line(NamedTuple):
    factor: int
    addend: int
    divisor: int

    def at(self, size: Any) -> Any:
        scaled = self.factor * size + self.addend
        return scaled if self.divisor == 1 else scaled // self.divisor


def _line_through(points: Sequence[tuple[int, int]]) -> _Line | None:
    (first, low), (last, high) = points[0], points[-1]
    for divisor in range(1, _MOST_DIVISOR + 1):
        factor = round(divisor * (high - low) / (last - first))
        start = low * divisor - factor * first
        for addend in sorted(range(start, start + divisor), key=abs):
            line = _Line(factor, addend, divisor)
            if all(line.at(size) == found for size, found in points):
                return line
    return None


class _Fit(NamedTuple):
    """How each size of the results follows one size, between two bounds, and another value within them."""

    lines: list[_Line]
    least: int
    most: int
    other: int


def _fit(size: int, usual: Outcome, elements: int, tried: Callable[[int], Outcome | None]) -> _Fit | None:
    far = size * max(3, min(_MOST_FACTOR, _MOST_ELEMENTS // max(elements, 1)))
    trials = {2, 3, size // 2, size + 1, size + 2, size + 3, 2 * size, 4 * size, 16 * size, far}
    outcomes = {each: tried(each) for each in sorted(trials) if 1 < each <= max(far, size + 3)}
    if (farthest := outcomes.get(far)) is not None and farthest.is_lazy:
        outcomes[_MOST_FACTOR * far] = tried(_MOST_FACTOR * far)
    outcomes[size] = usual
    # A size at which the function raises will raise when it is met, too.
    points = sorted((each, found) for each, found in outcomes.items() if found is not None)
    spans = [points[a:b] for a in range(len(points)) for b in range(a + 3, len(points) + 1)]
    for span in sorted(spans, key=len, reverse=True):
        if span[0][0] <= size <= span[-1][0] and all(found.kinds == usual.kinds for _, found in span):
            lines = [
                _line_through([(each, found.sizes[at]) for each, found in span])
                for at in range(len(usual.sizes))
            ]
            if None not in lines:
                other = min((each for each, _ in span if each != size), key=lambda each: abs(each - size))
                return _Fit([line for line in lines if line], span[0][0], span[-1][0], other)
    return None


def _combined(usual: int, parts: Sequence[Any], as_product: bool) -> Any:
    """A size from what it would be if each of the sizes that it follows had changed alone."""
    if len(parts) < 2:
        return parts[0] if parts else usual
    return (
        math.prod(parts) // usual ** (len(parts) - 1) if as_product else sum(parts) - usual * (len(parts) - 1)
    )


def predict(
    sizes: Sequence[Any],
    hints: Sequence[int],
    elements: int,
    tried: Callable[[tuple[int, ...]], Outcome | None],
    usual: Outcome,
) -> list[Any]:
    """The sizes of the results. `hints` are the present values of `sizes`, at which the outcome is `usual`."""
    # Sizes that are equal now change together, since the function may need them equal.
    symbols: dict[int, Any] = {}
    for size, hint in zip(sizes, hints):
        if type(size) is not int:
            bool(symbols.setdefault(hint, size) == size)

    def tried_with(changes: dict[int, int]) -> Outcome | None:
        return tried(tuple([h if type(size) is int else changes.get(h, h) for size, h in zip(sizes, hints)]))

    found = {hint: _fit(hint, usual, elements, lambda each: tried_with({hint: each})) for hint in symbols}  # noqa: B023
    fits = {hint: fit for hint, fit in found.items() if fit is not None}

    def size_at(at: int, values: dict[int, Any], as_product: bool) -> Any:
        parts = [fit.lines[at].at(values[hint]) for hint, fit in fits.items() if fit.lines[at].factor]
        return _combined(usual.sizes[at], parts, as_product and usual.sizes[at] > 0)

    products = [False] * len(usual.sizes)
    if len(fits) > 1:
        others = {hint: fit.other for hint, fit in fits.items()}
        joint = tried_with(others)
        if joint is None or joint.kinds != usual.kinds:
            fits = {}
        else:
            products = [size_at(at, others, False) != size for at, size in enumerate(joint.sizes)]
            if any(size_at(at, others, products[at]) != size for at, size in enumerate(joint.sizes)):
                fits = {}
    for hint, symbol in symbols.items():
        if hint in fits:
            bool(symbol >= fits[hint].least), bool(symbol <= fits[hint].most)
        else:
            int(symbol)
    return [size_at(at, symbols, as_product) for at, as_product in enumerate(products)]
