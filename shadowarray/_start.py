"""Importing the package quickly: what every program needs at once, and the other public names on first use."""

import gc
from importlib import import_module

_was_collecting = gc.isenabled()
# An import leaves next to no garbage, and looking for it takes a twentieth of the time.
gc.disable()
try:
    # CPython maps and unmaps memory for each call that crosses a 16 KiB step of its stack. From the bottom of our own
    # imports, NumPy's did so some 1,700 times.
    import numpy  # noqa: F401

    from . import _array, _integrations  # noqa: F401  They connect themselves.
    from ._uninterrupted import imported
finally:
    # This makes all objects old, and so spares two passes over ours. It would undo a freeze of the program's.
    if not gc.get_freeze_count():
        gc.freeze()
        gc.unfreeze()
    if _was_collecting:
        gc.enable()

_MODULES = ("fft", "linalg", "precision", "random", "special")
_NAMES = {
    "_autodiff.transforms": "grad value_and_grad vjp",
    "_controls.evaluation": "assume_unchanged evaluate release_memory",
    "_controls.explanation": "Explanation explain",
    "_controls.profiles": "Profile profile",
    "_controls.settings": "get_cache_dir get_default_device get_fusion get_num_threads "
    "set_cache_dir set_default_device set_fusion set_num_threads",
    "_extensions.divisor": "FixedDivisor",
    "_extensions.layouts": "convert_layout empty_padded mirror",
    "_numpy.aliases": "cross gradient quantile",
    "_extensions.reducer": "Reducer reduce",
    "_extensions.scaled": "scaled_sum",
    "_ir.dtypes": "bfloat16",
    "_runner.extension": "load_ipython_extension unload_ipython_extension",
    "_standard.data_types": "astype can_cast finfo iinfo isdtype result_type",
    "_standard.info": "__array_namespace_info__",
    "_standard.sets": "isin unique_all unique_counts unique_inverse unique_values",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
PUT_OFF = (*_MODULES, *_HOMES)


def find(name: str) -> object:
    # Not among `PUT_OFF`, since whatever looks at every name would import PyTorch. That loads on the caller's thread,
    # where Ctrl-C can stop it.
    if name == "torch":
        return import_module("shadowarray.torch")
    if name in _MODULES:
        return imported(f"shadowarray.{name}")
    if name in _HOMES:
        return getattr(imported(f"shadowarray.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'shadowarray' has no attribute {name!r}")
