"""Nested tuples, lists and dicts, as their leaves and an outline. `torch.compile` traces this code too."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any


def flatten(tree: Any, leaves: list[Any]) -> Any:
    """Append the leaves to a list, and give the outline, in which a leaf is None."""
    if isinstance(tree, (tuple, list)):
        return type(tree), None, tuple([flatten(each, leaves) for each in tree])
    if isinstance(tree, dict):
        return type(tree), tuple(tree), tuple([flatten(each, leaves) for each in tree.values()])
    leaves.append(tree)
    return None


def rebuilt(outline: Any, leaves: Iterator[Any]) -> Any:
    if outline is None:
        return next(leaves)
    kind, keys, branches = outline
    values = [rebuilt(each, leaves) for each in branches]
    if keys is not None:
        return (dict if kind is defaultdict else kind)(zip(keys, values))
    return kind(*values) if hasattr(kind, "_fields") else kind(values)


def leaves_like(outline: Any, tree: Any) -> list[Any] | None:
    """The leaves of a tree with this outline, or None. Lists pass for tuples, and keys may be in any order."""
    if outline is None:
        return [tree]
    _, keys, branches = outline
    if not isinstance(tree, (tuple, list) if keys is None else dict) or len(tree) != len(branches):
        return None
    if keys is not None and set(keys) != set(tree):
        return None
    found = [
        leaves_like(*each) for each in zip(branches, tree if keys is None else [tree[key] for key in keys])
    ]
    return None if any(each is None for each in found) else [leaf for each in found for leaf in each or ()]
