"""`einsum`."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._calls import checks
from ..._calls.composite import fused
from ..._calls.operands import as_arrays, in_dtype, promoted_dtype, working_dtype
from ..._calls.outputs import delivered
from ..._ir import dtypes
from ..._ir.dtypes import KIND, DType
from ..._runtime import record
from ..._runtime.handle import Array, strides_of, view
from ..._standard import statistics
from ..._standard.linear_algebra import matmul
from ..._standard.manipulation import reshape

_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
_SUBSCRIPT = re.compile(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*")


class _Term(NamedTuple):
    """An array with a different letter for each axis."""

    array: Array
    labels: str

    def size(self, labels: str) -> int:
        return math.prod([self.array.shape[self.labels.index(label)] for label in labels])

    def arranged(self, labels: str) -> Array:
        """A view with these axes, which include all of its own. Those that it lacks have size 1."""
        sizes, strides = dict(zip(self.labels, self.array.shape)), strides_of(self.array)
        steps = tuple([strides[self.labels.index(label)] if label in sizes else 0 for label in labels])
        return view(self.array, tuple([sizes.get(label, 1) for label in labels]), steps, self.array._offset)

    def summed_to(self, wanted: str) -> _Term:
        axes = tuple([axis for axis, label in enumerate(self.labels) if label not in wanted])
        if not axes:
            return self
        return _Term(
            statistics.sum(self.array, axis=axes, dtype=self.array.dtype), _among(self.labels, wanted)
        )


def _among(labels: str, wanted: str) -> str:
    return "".join(label for label in labels if label in wanted)


def _without(labels: str, unwanted: str) -> str:
    return "".join(label for label in labels if label not in unwanted)


def _spelled(sublist: Sequence[Any]) -> str:
    if any(
        each is not ... and not 0 <= checks.as_integer(each, "a label", "einsum") < 52 for each in sublist
    ):
        raise ValueError(f"einsum: labels must be ... or numbers from 0 to 51, got {sublist}.")
    return "".join("..." if each is ... else _LETTERS[each] for each in sublist)


def _split(arguments: tuple[Any, ...]) -> tuple[str, Sequence[Any]]:
    """The subscripts and the operands, from either way to give them."""
    if len(arguments) < 2:
        raise ValueError("einsum: give the subscripts and at least one array.")
    if isinstance(arguments[0], str):
        return arguments[0].replace(" ", ""), arguments[1:]
    end = len(arguments) // 2 * 2
    output = "".join("->" + _spelled(sublist) for sublist in arguments[end:])
    return ",".join(map(_spelled, arguments[1:end:2])) + output, arguments[:end:2]


def _labels(subscripts: str, arrays: Sequence[Array]) -> tuple[list[str], str]:
    """A letter for each axis of each operand and of the result, with each ellipsis written out."""
    left, arrow, output = subscripts.partition("->")
    inputs = left.split(",")
    if not all(_SUBSCRIPT.fullmatch(each) for each in (*inputs, output)):
        raise ValueError(f"einsum: {subscripts!r} is not like 'ij,jk->ik', with at most one ... per array.")
    if len(inputs) != len(arrays):
        raise ValueError(f"einsum: {subscripts!r} describes {len(inputs)} arrays, but got {len(arrays)}.")
    unnamed = [x.ndim - len(each.replace("...", "")) for each, x in zip(inputs, arrays)]
    for each, x, count in zip(inputs, arrays, unnamed):
        if count < 0 or (count and "..." not in each):
            raise ValueError(f"einsum: the subscript {each!r} does not fit an array of shape {x.shape}.")
    spare = _without(_LETTERS, subscripts)[: max(unnamed)]
    if len(spare) < max(unnamed):
        raise ValueError(f"einsum: {subscripts!r} has more than {len(_LETTERS)} different axes.")
    if not arrow:
        output = "..." + "".join(letter for letter in _LETTERS if left.count(letter) == 1)
    named = output.replace("...", "")
    if len(set(named)) < len(named) or _without(named, left) or (spare and "..." not in output):
        raise ValueError(
            f"einsum: the result in {subscripts!r} must have only the operands' letters, each at most once, "
            "and their ... if that stands for any axis."
        )
    inputs = [each.replace("...", spare[len(spare) - count :]) for each, count in zip(inputs, unnamed)]
    return inputs, output.replace("...", spare)


def _term(x: Array, labels: str) -> _Term:
    """The diagonal over each repeated letter, without the axes of size 1, which broadcast."""
    sizes: dict[str, int] = {}
    strides: dict[str, int] = {}
    for label, size, stride in zip(labels, x.shape, strides_of(x)):
        if sizes.setdefault(label, size) != size:
            raise ValueError(f"einsum: {label!r} in {labels!r} has two sizes in shape {x.shape}.")
        if size != 1:
            strides[label] = strides.get(label, 0) + stride
    diagonal = view(x, tuple([sizes[label] for label in strides]), tuple(strides.values()), x._offset)
    return _Term(diagonal, "".join(strides))


def _multiplied(a: _Term, b: _Term, wanted: str) -> _Term:
    """The product, summed over the letters that are not wanted."""
    a, b = a.summed_to(wanted + b.labels), b.summed_to(wanted + a.labels)
    rows, columns, both = (
        _without(a.labels, b.labels),
        _without(b.labels, a.labels),
        _among(a.labels, b.labels),
    )
    stack, inner = _among(both, wanted), _without(both, wanted)
    if rows and columns and inner and KIND[a.array.dtype] in "fc":
        left = reshape(a.arranged(stack + rows + inner), (a.size(stack), a.size(rows), a.size(inner)))
        right = reshape(b.arranged(stack + inner + columns), (b.size(stack), b.size(inner), b.size(columns)))
        shape = (*map(a.size, stack + rows), *map(b.size, columns))
        return _Term(reshape(matmul(left, right), shape), stack + rows + columns)
    # The larger operand's order of axes keeps its reads contiguous.
    a, b = (a, b) if a.array.size >= b.array.size else (b, a)
    labels = a.labels + _without(b.labels, a.labels)
    return _Term(a.arranged(labels) * b.arranged(labels), labels).summed_to(wanted)


def _order_of_products(terms: list[_Term], output: str) -> list[tuple[int, ...]]:
    if len(terms) <= 2:
        return [tuple(range(len(terms)))]
    subscripts = ",".join(term.labels for term in terms) + "->" + output
    shapes = [np.broadcast_to(False, term.array.shape) for term in terms]
    return list(np.einsum_path(subscripts, *shapes, optimize=("greedy", 1 << 62))[0][1:])


def _contracted(terms: list[_Term], output: str) -> _Term:
    for positions in _order_of_products(terms, output):
        product, *factors = [terms.pop(position) for position in sorted(positions, reverse=True)][::-1]
        while factors:
            factor = factors.pop()
            product = _multiplied(product, factor, output + "".join(term.labels for term in terms + factors))
        terms.append(product)
    return terms[0].summed_to(output)


@fused
def einsum(
    *operands: Any,
    out: Any = None,
    dtype: DType | None = None,
    order: str = "K",
    casting: Any = "safe",
    optimize: Any = True,
) -> Array:
    """Sums of products, written as for `numpy.einsum`.

    A product of floating matrices goes to `matmul`, and everything else fuses. One operand with nothing to
    sum gives a view. The order of the products is always optimised, whatever `optimize` says.

    Examples
    --------
    >>> xp.einsum("ij,ij->i", xp.asarray([[1, 2], [3, 4]]), xp.asarray([[1, 0], [1, 1]]))
    Array([1, 7], dtype=int64)
    """
    subscripts, values = _split(operands)
    arrays = as_arrays(values, "einsum")
    natural = promoted_dtype(arrays)
    stored = natural if out is None else checks.as_dtype(out.dtype, "einsum")
    dtype = dtypes.promote(natural, stored) if dtype is None else checks.as_dtype(dtype, "einsum")
    for source, target in [(natural, dtype)] + [(dtype, stored)] * (out is not None):
        if not (
            dtypes.promote(source, target) is target
            if casting == "safe"
            else np.can_cast(source, target, casting)
        ):
            raise TypeError(
                f"einsum: dtype {target} cannot hold values of {source}. Convert them with astype."
            )
    result = _summed_products(
        subscripts,
        [in_dtype(x, dtype) if dtypes.promote(x.dtype, dtype) is not dtype else x for x in arrays],
        dtype,
    )
    if out is not None:
        return delivered(record.cast(result, dtype), out, "einsum")
    return record.cast(result.T, dtype).T if order == "F" else result


def _summed_products(subscripts: str, arrays: list[Array], dtype: DType) -> Array:
    inputs, output = _labels(subscripts, arrays)
    terms = [_term(x, labels) for x, labels in zip(arrays, inputs)]
    sizes: dict[str, int] = {}
    for term in terms:
        for label, size in zip(term.labels, term.array.shape):
            if sizes.setdefault(label, size) != size:
                shapes = " and ".join(str(x.shape) for x in arrays)
                raise ValueError(
                    f"einsum: shapes {shapes} do not fit {subscripts!r}: {sizes[label]} != {size}."
                )
    if len(terms) == 1 and not _without(inputs[0], output) and dtype is arrays[0].dtype:
        return terms[0].arranged(output)
    checks.check_storable(tuple([sizes.get(label, 1) for label in output]), dtype, "einsum")
    terms = [_Term(in_dtype(term.array, working_dtype(dtype)), term.labels) for term in terms]
    result = _contracted(terms, _among(output, "".join(sizes))).arranged(output)
    is_fresh = result._storage is not arrays[0]._storage and result._strides is None
    return in_dtype(result, dtype) if is_fresh else record.cast(result, dtype)
