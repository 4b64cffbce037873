"""The manual's examples run, its links lead somewhere, and the reference is current."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest

import shadowarray as xp
from tests.support import output_of, start_python
from tools import api_reference, fusion_table

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))


def anchors_of(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page)], ids=lambda page: page.name)
def test_examples_run(page):
    assert "Traceback" not in output_of(start_python(examples_of(page), SCIPY_ARRAY_API=1))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), (file, anchor)


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []


def test_the_api_reference_is_current():
    assert (ROOT / "docs" / "api.md").read_text() == api_reference.render(), "run make docs"


def test_the_table_of_what_fuses_is_current():
    assert fusion_table.render() in (ROOT / "docs" / "numpy.md").read_text(), "run make docs"


def test_docstring_examples():
    names = [module.name for module in pkgutil.walk_packages(xp.__path__, "shadowarray.")]
    results = [
        doctest.testmod(importlib.import_module(name), extraglobs={"xp": xp, "np": np})
        for name in names
        # The drop-in namespace's docstrings are NumPy's.
        if not any(
            part in name for part in ("._backends.", "._integrations.", ".numpy", ".ndarray", ".fork_server")
        )
    ]
    assert sum(result.attempted for result in results) > 50
    assert sum(result.failed for result in results) == 0


def test_the_demo_checks_its_result_and_prints_the_plan():
    output = output_of(start_python("import runpy; runpy.run_module('shadowarray', run_name='__main__')"))
    assert "1 kernel on cpu" in output
    assert "matches NumPy's" in output
