"""Write the API reference from the docstrings: `python -m tools.api_reference docs/api.md`."""

import ast
import inspect
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import shadowarray as xp

SUB_NAMESPACES = ("linalg", "fft", "special", "random", "precision")
# The heading for each module, or package of modules, that defines public names.
CHAPTERS = {
    "Evaluation and settings": ("_controls", "devices"),
    "The array": ("array",),
    "Creation": ("conversion", "creation", "imports", "ranges"),
    "Data types and inspection": ("data_types", "info"),
    "Elementwise": ("elementwise",),
    "Manipulation": ("manipulation", "joining"),
    "Statistics": ("statistics",),
    "Indexing, searching, sorting and sets": ("indexing", "searching", "sorting", "sets", "utility"),
    "Linear algebra": ("linear_algebra",),
    "Gradients": ("_autodiff",),
    "Beyond the standard": (
        "contraction",
        "medians",
        "nan_reductions",
        "aliases",
        "padding",
        "positions",
        "spellings",
    ),
    "Reducers and the toolbox": ("divisor", "layouts", "reducer", "scaled"),
}


def _signature(thing: Any) -> str:
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return ""
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name not in ("self", "cls")]
    return re.sub(r"<(class '(\w+)'|[^>]*)>", lambda match: match[2] or "...", str(inspect.Signature(bare)))


def _row(name: str, thing: Any) -> str:
    summary = " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split()).replace("|", "\\|")
    return f"| `{name}{_signature(thing) if inspect.isroutine(thing) else ''}` | {summary} |"


def _rows(name: str, thing: Any) -> Iterator[str]:
    yield _row(name, thing)
    if inspect.isclass(thing) and not issubclass(thing, str | Exception):
        for member, value in inspect.getmembers(thing):
            if hasattr(value, "own_way"):
                continue
            if not member.startswith("_") and (inspect.isroutine(value) or inspect.isdatadescriptor(value)):
                yield _row(f"{name}.{member}", value)
        numpys = [
            f"`{each}`" for each in dir(thing) if each[0] != "_" and hasattr(getattr(thing, each), "own_way")
        ]
        if numpys:
            yield f"| further methods of `{name}` | As NumPy's: {', '.join(numpys)}. |"


def _unimported(module: str, name: str) -> Any:
    """A stand-in for a function of one argument whose module needs a library that may not be installed."""
    tree = ast.parse((Path(xp.__file__).parent / "_integrations" / f"{module}.py").read_text())

    def stand_in(f: Any) -> None: ...

    stand_in.__doc__ = next(
        ast.get_docstring(each) for each in tree.body if getattr(each, "name", "") == name
    )
    return stand_in


def _chapter(thing: Any) -> str:
    source = thing.__init__ if inspect.isclass(thing) and not issubclass(thing, str) else thing
    parts = set(source.__module__.split("."))
    return next(title for title, modules in reversed(CHAPTERS.items()) if parts & set(modules))


def render() -> str:
    sections: dict[str, list[str]] = defaultdict(list, {title: [] for title in CHAPTERS})
    constants = []
    for name in sorted(xp.__all__):
        thing = getattr(xp, name)
        if inspect.isroutine(thing) or inspect.isclass(thing):
            sections[_chapter(thing)] += _rows(name, thing)
        elif name not in SUB_NAMESPACES:
            constants.append(f"`{name}`")
    for namespace in SUB_NAMESPACES:
        module = getattr(xp, namespace)
        for name in sorted(module.__all__):
            sections[f"`{namespace}`"] += _rows(name, getattr(module, name))
    sections["Gradients"].append(_row("torch.function", _unimported("torch_decorator", "function")))
    lines = [
        "# API reference",
        "",
        "`make docs` writes this page from the docstrings. `help(xp.name)` shows the whole of one.",
        "",
        f"Dtypes and constants: {', '.join(constants)}.",
    ]
    for title, rows in sections.items():
        lines += ["", f"## {title}", "", "| name | what it does |", "| --- | --- |", *rows]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(render(), encoding="utf-8")
