"""matplotlib draws our arrays as it draws NumPy's."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import shadowarray as xp
import shadowarray.numpy as snp
from tests.comparing import ours, sample

DRAWINGS = [
    "axes.hist(X)[0]",
    "axes.hist([X[:, 0], X[:, 1]], range=(X.min(), X.max()))[0]",
    "[line.get_ydata() for line in axes.boxplot(X)['medians']]",
    "len(axes.violinplot(X)['bodies'])",
    "[bar.get_height() for bar in axes.bar(np.arange(10), X[:, 0], yerr=abs(X[:, 1]))]",
    "[line.get_xydata() for line in axes.plot(X[:, 0], X)]",
]


@pytest.mark.parametrize("drawing", DRAWINGS)
def test_draws_the_same(drawing, fusion_mode):
    values = sample((10, 4))
    found, expected = (
        eval(drawing, {"np": np, "axes": Figure().subplots(), "X": X}) for X in (ours(values), values)
    )
    np.testing.assert_array_equal(np.array(found), np.array(expected), strict=True)


def test_a_histogram_does_not_visit_each_element():
    values = sample(20_000)
    with xp.profile() as work:
        counts = Figure().subplots().hist(ours(values) * 2)[0]
    assert work.kernels + work.fallbacks == 1
    assert counts.tolist() == np.histogram(values * 2)[0].tolist()


def test_an_array_that_pillow_has_saved_fuses_again():
    image = pytest.importorskip("PIL.Image")
    x = snp.zeros((400, 400), np.uint8) + 1
    image.fromarray(x).save(io.BytesIO(), "png")
    with xp.profile() as work:
        xp.evaluate((x + 1) * x - 2)
    assert (work.kernels, work.fallbacks) == (1, 0)
