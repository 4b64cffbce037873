"""The device of arrays that stand in for others while a function is traced."""

from __future__ import annotations

from typing import Any, NoReturn

from .base import Backend, Limits


class Symbolic(Backend):
    """The device of one trace, whose arrays have no values. It borrows the name of the real device."""

    symbolic = True
    shares_host_memory = False

    def __init__(self, name: str) -> None:
        self.name = name

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            "reduce: a reducer's functions are traced, so their arguments have no values for `if`, `and`, "
            "`or`, max(), float() or the math module. Choose between values with "
            "xp.where(condition, a, b), combine conditions with & and |, and use xp's elementwise functions."
        )

    allocate = view = address = upload = download = prepare = source = _refuse
    synchronize = release_memory = to_library = from_library = run_routine = _refuse

    @property
    def limits(self) -> Limits:  # type: ignore[override]
        """Planning reads this first, so every attempt at computing a traced value ends here."""
        self._refuse()
