"""Large draws have NumPy's bits, and leave NumPy's state."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp
from shadowarray._backends.settings import settings
from shadowarray._core.choice import NATIVE
from shadowarray._namespace.draws import ziggurat

UNIFORM = [
    "g.random(n)",
    "g.random(size=(3, n // 3))",
    "g.random(n, np.float32)",
    "g.random(n + 1, dtype='float32')",
    "g.uniform(-2, 0.7, (n // 7, 7))",
    "g.random(out=np.zeros(n))",
]
OTHERS = [
    "g.standard_normal(n)",
    "g.normal(0.1, 3, size=(n // 2, 2))",
    "g.standard_exponential(n)",
    "g.exponential(0.3, n)",
    "g.standard_exponential(n, method='inv')",
    "g.standard_normal(n, dtype=np.float32)",
    "g.normal(np.arange(2.0), 1, (n, 2))",
    "g.uniform(np.arange(2.0), 3, (n, 2))",
    "g.random(out=np.zeros((n, 2), order='F'))",
]


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setattr(settings, "overriding_threads", 3)
    monkeypatch.setattr(ziggurat, "_LEAST_SHARE", 1 << 15)


def check(code, make, size):
    ours, theirs = make(snp.random), make(np.random)
    # The second draw starts with half a word in the buffer, and at an odd place in a twister's state.
    for _ in range(2):
        got = eval(code, {"g": ours, "np": snp, "n": size})
        want = eval(code, {"g": theirs, "np": np, "n": size})
        assert type(got) is snp.ndarray
        np.testing.assert_array_equal(np.asarray(got.to_device("cpu")), want, strict=True)
        np.testing.assert_equal(*[g.__getstate__() or g.bit_generator.state for g in (ours, theirs)])
        assert ours.bytes(4) == theirs.bytes(4)


@pytest.mark.parametrize("code", UNIFORM + OTHERS)
@pytest.mark.parametrize("bits", ["PCG64", "MT19937", "PCG64DXSM"])
def test_a_generator_draws_numpys_stream(code, bits):
    check(code, lambda random: random.Generator(getattr(random, bits)(5)), 100_003)


@pytest.mark.parametrize("code", ["g.rand(n)", "g.rand(2, n)", "g.random(n)", "g.uniform(1, 2.5, size=n)"])
def test_the_legacy_functions_draw_numpys_stream(code):
    check(code, lambda random: random.RandomState(5), 20_011)
    check(code, lambda random: random.RandomState(random.PCG64(5)), 20_011)
    drawn = []
    for module in (snp, np):
        module.random.seed(3)
        drawn.append([np.asarray(eval(code, {"g": module.random, "n": 20_011})), module.random.randn()])
    np.testing.assert_equal(*drawn)


@pytest.mark.parametrize("code", UNIFORM)
@pytest.mark.parametrize("size", [21, 2500])
def test_a_gpu_draws_numpys_stream(code, size):
    before = settings.device
    settings.set_device("simulated-gpu")
    xp.set_fusion("always")
    try:
        check(code, lambda random: random.default_rng(5), size)
        generator = snp.random.default_rng(1)
        with xp.profile() as work:
            xp.evaluate(eval(code, {"g": generator, "np": snp, "n": size}))
    finally:
        settings.set_device(before)
    assert work.kernels
    assert not work.fallbacks
    assert not work.uploaded_bytes


@pytest.mark.parametrize("method", ["standard_normal", "standard_exponential"])
def test_the_parts_of_a_stream_meet(method, monkeypatch):
    drawn, fill = [], ziggurat._fill_for(method)
    assert NATIVE is None or fill.__name__ == "by_core"

    def counted(increment, state, out):
        drawn.append(len(out))
        return fill(increment, state, out)

    monkeypatch.setattr(ziggurat, "_fill_for", lambda _: counted)
    check(f"g.{method}(n)", lambda random: random.default_rng(0), 1_000_000)
    assert 2_000_000 < sum(drawn) < 2_020_000


@pytest.mark.parametrize("words", [0.9, 1.2])
def test_parts_that_do_not_meet_are_drawn_again(words, monkeypatch):
    monkeypatch.setitem(ziggurat._WORDS, "standard_normal", words)
    check("g.standard_normal(n)", lambda random: random.default_rng(5), 100_003)


@pytest.mark.parametrize("method", ["random", "standard_normal"])
def test_threads_that_share_a_generator_get_whole_stretches_of_its_stream(method):
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(getattr(snp.random.default_rng(2), method), [70_000] * 8)
        got = sorted(np.asarray(part).tobytes() for part in parts)
    assert got == sorted(map(bytes, getattr(np.random.default_rng(2), method)((8, 70_000))))


@pytest.mark.parametrize(
    "code",
    [
        "g.uniform(2, 1, n)",
        "g.uniform(0, float('inf'), n)",
        "g.normal(0, -1, n)",
        "g.random((n, -1))",
        "g.random(n, dtype='int32')",
        "g.random(n, shape=3)",
    ],
)
def test_a_wrong_call_raises_numpys_error_and_draws_nothing(code):
    ours, theirs = snp.random.default_rng(0), np.random.default_rng(0)
    with pytest.raises((TypeError, ValueError, OverflowError)) as want:
        eval(code, {"g": theirs, "n": 100_000})
    with pytest.raises(want.type) as got:
        eval(code, {"g": ours, "n": 100_000})
    assert str(got.value) == str(want.value)
    assert ours.random() == theirs.random()
