"""The command that runs the official suite, tried on a stand-in for it."""

import pytest

from conformance import official

OPTIONS = """
def pytest_addoption(parser):
    parser.addoption("--max-examples", type=int)
    parser.addoption("--disable-deadline", action="store_true")
"""
TESTS = """
import os, pytest

def test_settings(request):
    names = "ARRAY_API_TESTS_MODULE", "SHADOWARRAY_DEVICE", "SHADOWARRAY_FUSION"
    assert [os.environ[name] for name in names] == ["shadowarray", "cuda", "always"]
    assert request.config.getoption("--max-examples") == 7

def test_wrong():
    raise ValueError("off by one")

def test_left_out():
    pytest.skip("flaky")

def test_deselected():
    raise ValueError
"""


def test_summary_counts_and_names_what_did_not_pass(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    (tmp_path / "array-api" / "src").mkdir(parents=True)
    (tmp_path / "array_api_tests").mkdir()
    (tmp_path / "conftest.py").write_text(OPTIONS)
    (tmp_path / "array_api_tests" / "test_all.py").write_text(TESTS)

    arguments = ["--device", "cuda", "--fusion", "always", "--examples", "7", "-k", "not deselected"]
    assert official.main([str(tmp_path), *arguments]) == 1
    assert capsys.readouterr().out.splitlines()[-3:] == [
        "3 tests: 1 passed, 1 failed, 1 skipped, 0 xfailed",
        "  failed: test_wrong: ValueError: off by one",
        "  skipped: test_left_out: flaky",
    ]


def test_a_wrong_folder_is_refused(tmp_path, capsys):
    with pytest.raises(SystemExit):
        official.main([str(tmp_path)])
    assert "not a checkout" in capsys.readouterr().err
    (tmp_path / "array_api_tests").mkdir()
    with pytest.raises(SystemExit):
        official.main([str(tmp_path)])
    assert "git submodule update" in capsys.readouterr().err
