"""The native core and its Python twin give the same, and either can be chosen."""

import pytest

from tests.support import native_only, output_of, run_python, start_python


@native_only
def test_both_cores_give_the_same_bits_errors_and_signatures():
    script = "import runpy; runpy.run_module('tests.core.transcript', run_name='__main__')"
    native, twin = (
        output_of(start_python(script, SHADOWARRAY_CORE=core)).splitlines() for core in ("native", "python")
    )
    assert len(native) == len(twin) > 40_000
    assert [pair for pair in zip(native, twin) if pair[0] != pair[1]][:5] == []


def test_the_twin_can_be_chosen_and_serves_where_the_core_is_not_built():
    script = "from shadowarray._core.choice import NAME; print(NAME)"
    unbuilt = "import sys; sys.modules['shadowarray._core._native'] = None; " + script
    assert (
        run_python(script, SHADOWARRAY_CORE=" Python")
        == run_python(unbuilt, SHADOWARRAY_CORE="")
        == "python\n"
    )
    assert "native core is not built" in run_python(unbuilt, SHADOWARRAY_CORE="native", succeeds=False)


@pytest.mark.parametrize("name", ["c", "1"])
def test_an_unknown_core_is_refused(name):
    assert "'auto', 'native' or 'python'" in run_python(
        "import shadowarray", SHADOWARRAY_CORE=name, succeeds=False
    )
