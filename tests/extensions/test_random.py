import copy
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.special
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

import shadowarray as xp
from shadowarray._extensions.generator import _order_of
from shadowarray._ir import philox
from shadowarray._ir.interpret import interpret
from shadowarray._ir.program import trace
from shadowarray.random import default_rng

# The known answers that Random123 publishes for Philox4x32-10: counter, key and result.
KNOWN_ANSWERS = [
    "00000000 00000000 00000000 00000000 00000000 00000000 6627e8d5 e169c58d bc57ac4c 9b00dbd8",
    "ffffffff ffffffff ffffffff ffffffff ffffffff ffffffff 408f276d 41c83b0e a20bc7c6 6d5451fd",
    "243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0 d16cfe09 94fdcceb 5001e420 24126ea1",
]
BLOCK = trace(lambda *words: philox.philox(words[:4], words[4:]), [xp.uint32] * 6)


def block(*words):
    return [int(word) for word in interpret(BLOCK, [np.array(word, np.uint32) for word in words])]


def block_at(key, position, attempt=0):
    return block(position % 2**32, position >> 32, attempt, 0, key % 2**32, key >> 32)


def generator_at(key, position):
    rng = default_rng()
    rng.__setstate__({"version": 1, "key": key, "position": position})
    return rng


@pytest.mark.parametrize("line", KNOWN_ANSWERS)
def test_philox_gives_the_published_answers(line):
    words = [int(word, 16) for word in line.split()]
    assert block(*words[:6]) == words[6:]


def test_kernels_give_the_published_answer(device):
    assert int(generator_at(0, 0).integers(2**64, dtype=xp.uint64)) == 0x6627E8D5E169C58D


@pytest.mark.parametrize("start", [2**32 - 2, 2**64 - 2])
def test_draws_follow_the_documented_stream_across_carries(start):
    key = 0x299F31D0A4093822
    blocks = [block_at(key, (start + step) % 2**64) for step in range(4)]
    uniform = [((a >> 5) * 2**26 + (b >> 6)) / 2**53 for a, b, _, _ in blocks]
    assert_array_equal(generator_at(key, start).random(4), uniform)
    assert_array_equal(generator_at(key, start).random(4, xp.float32), [(a >> 8) / 2**24 for a, *_ in blocks])
    normal = [
        scipy.special.ndtri(((a >> 1) * 2**31 + (b >> 1) + 0.5) / 2**63) * (-1) ** (c >> 31)
        for a, b, c, _ in blocks
    ]
    assert_allclose(generator_at(key, start).standard_normal(4), normal, rtol=1e-14)


def test_integers_reject_exactly_the_biased_words(device):
    span, want, rejections = 2**63 + 12345, [], 0
    for position in range(12):
        for attempt in range(100):
            a, b, _, _ = block_at(7, position, attempt)
            value, low = divmod((a << 32 | b) * span, 2**64)
            if low >= 2**64 % span:
                break
            rejections += 1
        want.append(value)
    assert rejections > 3
    assert np.asarray(generator_at(7, 0).integers(span, size=12, dtype=xp.uint64)).tolist() == want


def draw_everything(size):
    rng = default_rng(2024)
    draws = [
        rng.random(size),
        rng.standard_normal(size, xp.float32),
        rng.normal(3, 2, size),
        rng.uniform(-1, xp.arange(size) % 50_000, dtype=xp.float16),
        rng.integers(-5, 5, size, xp.int8),
        rng.permutation(size),
    ]
    return [np.asarray(each).tobytes() for each in draws]


def test_every_route_gives_the_same_numbers(device):
    got = draw_everything(3000)
    xp.set_default_device("cpu")
    xp.set_fusion("auto")
    assert got == draw_everything(3000)


def test_the_thread_count_does_not_matter():
    xp.set_num_threads(1)
    alone = draw_everything(300_000)
    xp.set_num_threads(3)
    assert draw_everything(300_000) == alone


def test_the_stream_does_not_depend_on_how_it_is_split():
    rng = default_rng(1)
    pieces = [rng.random(), rng.random((2, 3)), rng.random(0), rng.random(20_000)]
    assert_array_equal(np.concatenate([np.ravel(each) for each in pieces]), default_rng(1).random(20_007))


def test_a_draw_can_seed_another_generator(device):
    for size in (None, 3):
        seed = default_rng(0).integers(2**32, size=size)
        assert float(default_rng(seed).random()) == float(default_rng(seed.tolist()).random())


def test_seeds():
    seeds = [0, 1, 2**100, [1, 2], [2, 1], None, None, *np.random.SeedSequence(1).spawn(2)]
    assert len({float(default_rng(seed).random()) for seed in seeds}) == len(seeds)
    rng = default_rng(np.int32(5))
    assert default_rng(rng) is rng
    assert float(rng.random()) == float(default_rng(5).random())


@pytest.mark.parametrize("dtype", [xp.float32, xp.float64], ids=str)
def test_distributions(dtype):
    rng, n = default_rng(3), 200_000
    for draws, law in [
        (rng.uniform(2, 5, n, dtype=dtype), scipy.stats.uniform(2, 3)),
        (rng.normal(-1, 3, n, dtype=dtype), scipy.stats.norm(-1, 3)),
    ]:
        values = np.asarray(draws)
        assert values.dtype == dtype
        assert scipy.stats.kstest(values, law.cdf).pvalue > 1e-3
        assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 4 / n**0.5


@pytest.mark.parametrize("dtype", [xp.float16, xp.bfloat16], ids=str)
def test_half_draws_stay_below_one(dtype):
    values = np.asarray(default_rng(0).random(100_000, dtype)).astype(float)
    assert values.min() == 0 and 0.99 < values.max() < 1


@pytest.mark.parametrize("dtype", [xp.bool, xp.int8, xp.uint8], ids=str)
def test_integers_cover_a_whole_dtype_evenly(dtype):
    low, high = (0, 1) if dtype == xp.bool else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    values = np.asarray(default_rng(4).integers(low, high, 100_000, dtype, endpoint=True))
    counts = np.bincount(values.astype(int) - low)
    assert values.dtype == dtype and len(counts) == high - low + 1
    assert scipy.stats.chisquare(counts).pvalue > 1e-3


def test_parameters_may_be_arrays():
    rng = default_rng(5)
    values = np.asarray(rng.integers([-3, 10], np.array([[12], [13]], np.uint8), (5000, 2, 2)))
    assert_array_equal(values.min(0), [[-3, 10], [-3, 10]])
    assert_array_equal(values.max(0), [[11, 11], [12, 12]])
    assert_array_equal(rng.normal([1, 2], 0), [1, 2])
    assert rng.uniform(np.zeros((3, 1)), [1, 2]).shape == (3, 2)


def test_permutations_are_equally_likely_and_keep_rows_whole():
    rng = default_rng(6)
    orders = np.array([np.asarray(rng.permutation(3)) for _ in range(600)])
    _, counts = np.unique(orders, axis=0, return_counts=True)
    assert len(counts) == 6 and scipy.stats.chisquare(counts).pvalue > 1e-3
    table = np.arange(40).reshape(2, 20)
    shuffled = np.asarray(rng.permutation(table, axis=1))
    assert not np.array_equal(shuffled, table)
    assert_array_equal(shuffled[:, np.argsort(shuffled[0])], table)


def test_a_permutation_is_the_order_of_its_keys_even_where_their_first_bits_tie():
    keys = np.asarray(default_rng(1).integers(2**64, size=50_000, dtype=xp.uint64))
    assert_array_equal(default_rng(1).permutation(50_000), np.argsort(keys))
    assert_array_equal(_order_of(xp.asarray(keys >> 50)), np.argsort(keys >> 50, stable=True))
    assert default_rng(1).permutation(0).shape == (0,)


def test_out_is_filled(device):
    out = xp.zeros((2, 6), dtype=xp.float32)
    default_rng(1).random(out=out[:, ::2])
    assert_array_equal(np.asarray(out)[:, ::2], default_rng(1).random((2, 3), xp.float32))
    assert not np.asarray(out)[:, 1::2].any()


def test_a_monte_carlo_sum_is_one_kernel_with_no_memory_and_no_recompiling():
    def quarter_circle(seed, n):
        rng = default_rng(seed)
        x, y = rng.random(n), rng.random(n)
        return float(xp.mean(x * x + y * y < 1))

    quarter_circle(0, 1_000_000)
    xp.release_memory()
    tracemalloc.start()
    with xp.profile() as work:
        share = quarter_circle(1, 4_000_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert share == pytest.approx(np.pi / 4, abs=1e-3)
    assert (work.kernels, work.compiles, work.fallbacks) == (1, 0, 0)
    assert peak < 1_000_000


def test_threads_share_out_the_stream():
    rng = default_rng(8)
    with ThreadPoolExecutor(4) as pool:
        pieces = list(pool.map(lambda _: np.asarray(rng.random(10)), range(200)))
    assert_array_equal(np.sort(np.concatenate(pieces)), np.sort(np.asarray(default_rng(8).random(2000))))


def test_a_copy_goes_on_from_the_same_place():
    rng = default_rng(9)
    rng.random(5)
    # A private module's name would tie old pickles to today's layout.
    assert b"shadowarray._" not in pickle.dumps(rng)
    twins = pickle.loads(pickle.dumps(rng)), copy.deepcopy(rng), rng
    assert len({float(each.random()) for each in twins}) == 1
    with pytest.raises(ValueError, match="version 2"):
        rng.__setstate__({"version": 2})


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda rng: default_rng(-1), ValueError, "default_rng: a seed"),
        (lambda rng: default_rng(1.5), TypeError, "default_rng: a seed"),
        (lambda rng: rng.random(-1), ValueError, "random: sizes"),
        (lambda rng: rng.random(3, xp.int32), TypeError, "random: got dtype int32"),
        (lambda rng: rng.random(3, out=xp.zeros(1)), ValueError, "random: out has shape"),
        (lambda rng: rng.random(dtype=xp.float32, out=xp.zeros(1)), TypeError, "random: out has dtype"),
        (lambda rng: rng.random(out=np.zeros(1)), TypeError, "random: out must be a shadowarray array"),
        (lambda rng: rng.normal(0, [1, -1]), ValueError, "normal: scale"),
        (lambda rng: rng.normal([0, 0], 1, 3), ValueError, "normal: cannot broadcast"),
        (lambda rng: rng.normal(1j), TypeError, "normal: got dtype complex"),
        (lambda rng: rng.normal(xp.ones(2), device="triton-interpreter"), ValueError, "normal: the param"),
        (lambda rng: rng.uniform(0, np.inf), OverflowError, "uniform: high - low"),
        (lambda rng: rng.uniform(0, 1e5, dtype=xp.float16), OverflowError, "do not fit in float16"),
        (lambda rng: rng.uniform([-1e39], -1e39, dtype=xp.float32), OverflowError, "do not fit in float32"),
        (lambda rng: rng.uniform(1, 0), ValueError, "uniform: high - low"),
        (lambda rng: rng.integers(0), ValueError, "integers: low is at or above"),
        (lambda rng: rng.integers([1, 5], 3), ValueError, "integers: low is at or above"),
        (lambda rng: rng.integers(257, dtype=xp.uint8), ValueError, "do not fit in uint8"),
        (lambda rng: rng.integers(2.5), TypeError, "integers: got dtype float64"),
        (lambda rng: rng.permutation(2.5), TypeError, "permutation: x must be"),
    ],
)
def test_bad_input_raises_and_draws_nothing(call, error, message):
    rng = default_rng(0)
    with pytest.raises(error, match=message):
        call(rng)
    assert float(rng.random()) == float(default_rng(0).random())
