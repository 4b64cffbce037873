"""NumPy's tests that fail on `shadowarray.numpy`, by cause. docs/conformance.md lists them too."""

import re

# For each cause: the ends of tests' names, less their parameters, and a pattern for their errors.
KNOWN_FAILURES = {
    "it wants a floating-point warning": (
        "test_signed_division_overflow test_divide_by_zero test_overflows test_zero_power_nonzero "
        "TestFloatExceptions::test_warnings",
        r"DID NOT WARN|ACTUAL: \d\s+DESIRED: \d",
    ),
    "it looks at `base`, `flags.owndata` or a count of references": (
        "test_for_reference_leak TestRollaxis::test_results test_broadcast_in_args test_broadcast_single_arg "
        "test_broadcast_error_kwargs test_empty_tuple_index test_ellipsis_index TestSubclasses::test_basic "
        "TestMultiIndexingAutomated::test_multidim TestMultiIndexingAutomated::test_1d",
        "AssertionError",
    ),
    "it gives NumPy's own array our class, or compares the two classes": (
        "TestNonzero::test_return_type test_ensure_array test_ufunc_override_where test_axis_insertion",
        "AssertionError|returned NotImplemented|Cannot change data-type",
    ),
    "it hands our objects to NumPy's private C functions": (
        "test_priority "
        "test_wrap test_failing_wrap test_none_wrap test_default_prepare test_ufunc_arg test_ufunc_docstring "
        "TestCApiAccess::test_getitem TestCApiAccess::test_setitem test_linear_interpolation_formula_0d_inputs",
        r"not producing an array|must be numpy.ufunc|add\(x1, x2|array_indexing|must be of ArrayType",
    ),
    "it indexes NumPy's own array with an object whose `__array__` gives our array": (
        "test_scalar_return_type",
        "not producing an array",
    ),
    "it takes our array for a buffer": ("test_array_like_values test_array_interface", "bytes-like object"),
    "it wants NumPy's last bit of `sin`, `var` or `std`, or its complex power of an infinity": (
        "test_ufunc_override_with_super test_power_complex test_std_with_mean_keyword_keepdims_false "
        "test_var_with_mean_keyword_keepdims_false",
        "AssertionError",
    ),
}


def cause_of(name, message):
    """Why a test is known to fail with this message, or None if it is not."""
    for cause, (tests, error) in KNOWN_FAILURES.items():
        if name.partition("[")[0].endswith(tuple(f"::{each}" for each in tests.split())):
            return cause if re.search(error, message) else None
    return None
