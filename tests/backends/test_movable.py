"""Where the bytes of `shadowarray.numpy`'s arrays are on a GPU, and where their work runs."""

import copy
import gc
import io
import pickle
import random
import sys
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp
import shadowarray.numpy as snp
from shadowarray._backends import devices
from shadowarray._backends.movable import Movable
from shadowarray._backends.profiling import ON_GPU
from shadowarray._core import State
from shadowarray._core.choice import NAME as CORE
from tests.runner.support import output_of, write
from tests.support import run_python

pytestmark = pytest.mark.skipif(CORE != "native", reason="the twin keeps every movable array on the host")
SIDE = 1024
SIZE, BYTES = SIDE * SIDE, 8 * SIDE * SIDE


@pytest.fixture
def square(separate_memory):
    """The numbers from 0, which only the GPU has."""
    State.home.start(float("inf"))
    x = snp.arange(float(SIZE)).reshape(SIDE, SIDE) * 1
    xp.evaluate(x)
    assert x._storage.is_away
    return x


def numbers():
    return np.arange(float(SIZE)).reshape(SIDE, SIDE)


def moved(work):
    return work.waits, work.uploaded_bytes, work.downloaded_bytes


def on_gpu(work):
    rows = work._tally.rows.items()
    return sum(calls for (kind, label), (calls, _) in rows if kind == "library" or label.endswith(ON_GPU))


def small_work(np):
    a = np.zeros((6, 6)) + np.arange(6) * np.array([1.0, 2, 3, 4, 5, 6])
    a[1:-1] += np.sin(a[2:]) @ np.eye(6)
    a[a > 20] = a[0, 1] + np.linalg.norm(a) + np.sort(np.random.default_rng(0).random(4))[0]
    return np.concatenate([np.fft.fft(a[0]).real, a[[1, 2], 3], np.linspace(0, 1, 3)])


def test_small_work_enters_the_same_python_as_on_the_cpu(separate_memory):
    def functions(device):
        xp.set_default_device(device)
        for _ in range(2100):
            small_work(snp)
        called = []
        sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code.co_name))
        result = small_work(snp)
        sys.setprofile(None)
        assert result.device == device
        return len(called), result.tolist()

    (ours, got), (cpus, want) = functions(separate_memory), functions("cpu")
    assert got == want and ours <= cpus
    xp.set_default_device(separate_memory)
    with xp.profile() as work:
        small_work(snp)
    assert (moved(work), on_gpu(work)) == ((0, 0, 0), 0)


def test_a_loop_of_large_and_boundary_writes_stays_on_the_gpu_and_takes_small_operands_along(square):
    def steps(a, row):
        for _ in range(20):
            a[1:-1] = 0.5 * (a[:-2] + a[2:]) + row
            a[0], a[:, 0] = a[1], 7
            a[5, 5] = 1
        return a

    row = snp.ones(SIDE)
    with xp.profile() as work:
        steps(square, row)
    assert moved(work) == (0, 8 * SIDE, 0) and on_gpu(work) == work.kernels >= 80
    assert_array_equal(np.asarray(square), steps(numbers(), np.ones(SIDE)))


@pytest.mark.parametrize(
    "statement", ["x[i * i % 997, 3]", "x[i % 9, 3] = i", "x[i % 9] += 1", "x[i * i % 997, :5] @ x[3, :5]"]
)
def test_many_tiny_operations_bring_an_array_to_the_host_and_large_ones_take_it_back(square, statement):
    want, loop = numbers(), f"for i in range(600): {statement}"
    exec(loop, {"x": want})
    with xp.profile() as tiny:
        exec(loop, {"x": square})
    assert 0 < tiny.waits + on_gpu(tiny) < 200 and BYTES <= tiny.downloaded_bytes < 1.01 * BYTES
    with xp.profile() as large:
        for _ in range(12):
            square *= -1
    assert large.uploaded_bytes == BYTES * ("=" in statement) and on_gpu(large) >= 6
    assert_array_equal(np.asarray(square), want)


@pytest.mark.parametrize(
    "read",
    [
        "x[i, i]",
        "x[-1 - i, i] + x[i, 0]",
        "x[3, -1 - i]",
        "x[i, 1020:].sum()",
        "x[i, : 1 + i // 99].sum()",
    ],
)
def test_a_walk_is_fetched_ahead_and_sees_later_writes(square, read):
    want, walk = numbers(), f"[{read} for i in range({SIDE})]"
    for x in (square, want):
        x %= 1001
    for _ in range(2):
        with xp.profile() as work:
            found = eval(walk, {"x": square})
        assert found == eval(walk, {"x": want})
        assert work.waits < 12 and work.downloaded_bytes < BYTES / 8 and square._storage.is_away
        for x in (square, want) * 4:
            x += 3


def test_random_walks_of_reads_and_writes_equal_numpy(square, monkeypatch):
    monkeypatch.setattr(State, "large", 2048)
    monkeypatch.setattr(State, "wait_cost", 50)
    for seed in range(150):
        rng = random.Random(seed)
        State.wasted, shape = 0, (rng.randint(130, 170), rng.randint(130, 170))
        monkeypatch.setattr(State, "launch_cost", rng.choice([1, 16, 500]))
        dtype = rng.choice(["int8", "int32", "complex128"])
        pair = [module.zeros(shape, dtype) for module in (snp, np)]
        xp.evaluate(pair[0])
        for _ in range(6):
            start, step = rng.choice([0, -1]), [rng.choice([0, 1, 1, 3]) for _ in range(2)]
            at = [f"{start} + {(1 + 2 * start) * each} * i" for each in step]
            key = rng.choice(["{}, {}", "{}, {}", "{}, :7", "{}, -i - 1 :", "2:5, {1}", "::-9, {1}"]).format(
                *at
            )
            statement = rng.choice(
                [f"x[{key}] += i", f"x[{key}] = 7", "x[:] = x[::-1] + 1", *[f"x[{key}]"] * 3]
            )
            for i in range(1 if statement.startswith("x[:]") else rng.randint(1, 40)):
                run = eval if statement.endswith("]") else exec
                got, want = (run(statement, {"x": x, "i": i}) for x in pair)
                assert want is None or got.tolist() == want.tolist() == (got + 0).tolist(), (seed, statement)
        assert_array_equal(np.asarray(pair[0]), pair[1], err_msg=str(seed))


def test_one_element_that_is_read_again_and_again_brings_the_array_in_the_end(square):
    with xp.profile() as work:
        assert {square[2, 1] for _ in range(5000)} == {2 * SIDE + 1}
    assert work.waits == 2 and not square._storage.is_away


@pytest.mark.parametrize("key", ["i", "-1 - i", ":, i", "::-2, 5 + i", "i, i", "7 : 9 + i, 3:5"])
@pytest.mark.parametrize("flat", [False, True])
def test_only_what_was_written_to_zeros_is_fetched(square, key, flat):
    made = [module.zeros(SIZE if flat else (SIDE, SIDE), "int32") for module in (snp, np)]
    xp.evaluate(made[0])
    with xp.profile() as work:
        for x in made:
            exec(f"for i in range(4): x[{key}] = i + 1", {"x": x.reshape(SIDE, SIDE)})
        assert made[0]._storage.is_away
        assert_array_equal(np.asarray(made[0]), made[1])
    assert flat or work.downloaded_bytes <= 16 * SIDE


def test_work_on_scattered_elements_counts_their_cache_lines(square):
    cube = square.reshape(128, 128, 64)
    with xp.profile() as work:
        for k in range(1, 64):
            for _ in range(8):
                cube[..., k] += cube[..., 0]
    assert moved(work) == (0, 0, 0)


@pytest.mark.parametrize("is_uploaded", [False, True])
def test_overwriting_a_whole_array_that_it_reads_takes_one_kernel(square, is_uploaded):
    want, row = numbers(), square[5]
    if is_uploaded:
        square._storage.move_to_host()
    for _ in range(8):
        square *= 1
    with xp.profile() as work:
        for x in (square, want) * 3:
            x[:] = x.T + x[3]
        xp.evaluate(square)
    assert on_gpu(work) == work.kernels == 3
    xp.evaluate([square * 0 for _ in range(3)])
    assert_array_equal(np.asarray(square), want)
    assert_array_equal(np.asarray(row), want[5])


def test_brief_work_stays_on_the_host_for_a_while_after_a_wasted_move(square):
    def is_on_gpu():
        xp.evaluate(x := snp.arange(1 << 17) * 2)
        return x._storage.is_away

    assert is_on_gpu()
    for i in range(600):
        square[0, 0] = i
    sides = [is_on_gpu() for _ in range(100)]
    assert sides == sorted(sides) and 5 < sum(sides) < 95


@pytest.mark.parametrize("total", [snp.sum, lambda row: row @ snp.ones(3)])
def test_a_cheap_pending_array_that_is_read_in_tiny_steps_is_computed_on_the_host(square, total):
    x = snp.arange(SIDE)[:, None] - snp.arange(SIDE) * 2.0
    with xp.profile() as work:
        assert [total(x[i, :3]) for i in range(SIDE)] == [3 * i - 6 for i in range(SIDE)]
    assert moved(work) == (0, 0, 0) and x._storage.node is None


def test_a_copy_of_what_only_the_host_has_is_made_there(square):
    x = snp.array(numbers())
    xp.evaluate(x)
    with xp.profile() as work:
        xp.evaluate(x.copy())
    assert moved(work) == (0, 0, 0)


def test_one_element_is_one_small_copy_and_so_is_a_sum(square):
    with xp.profile() as work:
        assert (square[3, 4], square.sum()) == (3 * SIDE + 4, numbers().sum())
    assert moved(work) == (2, 0, 16) and square._storage.is_away


@pytest.mark.parametrize(
    "look",
    [repr, str, pickle.dumps, lambda x: snp.save(io.BytesIO(), x), snp.array2string, lambda x: x.tobytes()],
)
def test_printing_or_saving_changes_nothing_later(square, look):
    def later(x):
        with xp.profile() as work:
            for i in range(60):
                x[i, i] = x[i, :9].sum()
        return moved(work), on_gpu(work), x.sum()

    twin = square.copy()
    xp.evaluate(twin)
    for _ in range(3):
        look(square)
    assert later(square) == later(twin)


@pytest.mark.parametrize("name", ["histogram_bin_edges", "spacing"])
def test_a_fallback_keeps_the_gpu_s_copy_of_what_it_only_reads(square, name):
    with xp.profile() as work:
        result = getattr(snp, name)(square)
        assert square.sum() == numbers().sum()
    assert moved(work) == (2, 0, BYTES + 8)
    assert (result.device, result._storage.has_gpu_copy) == (square.device, False)


@pytest.mark.parametrize(
    "statement",
    [
        "np.put(x, [1, 2], 9)",
        "np.putmask(x, x < 3, [7, 8])",
        "np.fill_diagonal(x, 4)",
        "np.add.at(x, (0, 0), 5)",
        "x += memoryview(numbers())",
        "np.spacing(x, x)",
        "np.spacing(x, out=x)",
        "np.choose(np.zeros(x.shape, int), [3.0, 4.0], x)",
        "x.byteswap(True)",
        "x[::-1].sort(axis=0)",
        "np.apply_along_axis(lambda row: row.fill(2) or 0, 1, x)",
        "np.trim_zeros(x[1])[:] = 3",
        "np.lib.stride_tricks.as_strided(x[0], (2000,), (8,))[1500] = 3",
        "x.view(np.int64)[0] = 5",
        "memoryview(x.data)[0, 1] = 5.0",
        "x[x > 5] = -x[x > 5]",
        "x[np.arange(9) * 3, 2] = np.arange(9.0)",
    ],
)
@pytest.mark.parametrize("is_on_both", [False, True])
def test_no_write_is_lost(square, statement, is_on_both):
    want = numbers()
    if is_on_both:
        snp.spacing(square)
    for module, x in ((np, want), (snp, square)):
        exec(statement, {"np": module, "x": x, "numbers": numbers})
    with np.errstate(all="ignore"):
        assert_array_equal(np.asarray(square * 1), want)


@pytest.mark.parametrize(
    "view",
    ["x.view(np.int64)", "x[3:, 2:].view('complex128')", "x[::-2].view(dtype=np.uint8)", "x.T.view('u8')"],
)
def test_a_view_in_another_dtype_stays_on_the_gpu(square, view):
    def steps(np, x):
        other = eval(view)
        before = other + 1
        other[1:] += other[:-1]
        x[4:] *= 2
        return other, before, other + other

    with xp.profile() as work:
        xp.evaluate(found := steps(snp, square))
    assert moved(work)[1:] == (0, 0) and found[0].base is square
    for got, want in zip(found, steps(np, numbers())):
        assert_array_equal(np.asarray(got), want, strict=True)


def test_a_view_that_cannot_be_is_numpy_s_error(square):
    with pytest.raises(ValueError, match="last axis must be contiguous"):
        square[:, ::2].view("float32")


def test_what_a_library_can_see_stays_on_the_host(square):
    seen, held = np.asarray(square), np.zeros(SIZE)
    ours = snp.frombuffer(held)
    for step in range(1, 9):
        square += 1
        seen[0, 0] = held[0] = 100 * step
        assert (seen[0, 1], (square * 2).max(), (ours + 1).max()) == (
            1 + step,
            2 * seen.max(),
            100 * step + 1,
        )
    assert (type(ours), ours.device) == (snp.ndarray, square.device)
    assert np.shares_memory(np.from_dlpack(square), seen)


def test_large_routines_run_on_the_gpu_and_leave_their_results_there(square):
    a, b = square[:300, :300] % 7, numbers()[:300, :300] % 7
    with xp.profile() as work:
        results = [a @ a, snp.sort(-square), snp.fft.fft(a).real, square[square % 2 == 0]]
        xp.evaluate(results)
    assert moved(work)[1:] == (0, 0) and all(x._storage.is_away for x in results)
    for got, want in zip(results, (b @ b, np.sort(-numbers()), np.fft.fft(b).real, numbers().ravel()[::2])):
        np.testing.assert_allclose(np.asarray(got), want, atol=1e-9)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "product", ["a @ v", "v[:300] @ a", "a.T[::-2] @ v[:300]", "np.dot(v[:150], a[::2])"]
)
def test_a_matrix_times_a_vector_is_a_kernel(square, product, dtype):
    ours, theirs = (
        {"a": (x[:300] % 7).astype(dtype), "v": (x[1] % 5).astype(dtype)} for x in (square, numbers())
    )
    xp.evaluate(ours["a"])
    with xp.profile() as work:
        xp.evaluate(found := eval(product, {"np": snp, **ours}))
    assert on_gpu(work) == work.kernels > 0
    assert_array_equal(np.asarray(found), eval(product, {"np": np, **theirs}), strict=True)


def test_an_array_of_the_standard_stays_on_the_gpu_and_mixes_with_movable_ones(separate_memory):
    fixed, movable = xp.arange(4.0), snp.ones(4)
    with xp.profile() as work:
        assert [float(fixed[1]) for _ in range(50)] == [1] * 50
    assert work.waits == 50
    total = fixed + movable
    movable += fixed
    fixed[:2] = movable[2:]
    assert [each.tolist() for each in (total, movable, fixed)] == [[1, 2, 3, 4], [1, 2, 3, 4], [3, 4, 2, 3]]
    assert float(xp.matmul(fixed, movable)) == 29 and total.device == movable.device == separate_memory
    assert movable.to_device(separate_memory) is movable
    assert (
        xp.asarray(movable, device=separate_memory, copy=True).__dlpack_device__()
        == fixed.__dlpack_device__()
    )


def test_a_named_device_and_a_copy_keep_their_kind(separate_memory):
    xp.set_default_device("cpu")
    x = snp.zeros(3, device=separate_memory)
    made = [x + 1, snp.ones_like(x), snp.spacing(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x))]
    assert [(each.device, type(each._storage.backend)) for each in made] == [(separate_memory, Movable)] * 5
    with xp.profile() as work:
        xp.evaluate(snp.ones(SIZE) + 1)
    assert on_gpu(work) == 0


@pytest.mark.parametrize("statement", ["np.log(x)", "1 / x", "x /= 0"])
def test_a_filter_that_makes_warnings_errors_is_obeyed(square, statement):
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning, match="encountered in"):
        exec(statement, {"np": snp, "x": square})


def test_work_that_the_gpu_has_no_room_for_runs_on_the_host(square, monkeypatch):
    def full(*_):
        raise MemoryError

    xp.release_memory()
    monkeypatch.setattr(State.home.gpu, "allocate", full)
    assert_array_equal(np.asarray(square + square.T), numbers() + numbers().T)


def test_dead_results_are_reused_until_memory_is_released(square, monkeypatch):
    gc.collect()
    sizes, reserve = [], State.home.reserve
    monkeypatch.setattr(State.home, "reserve", lambda size: sizes.append(size) or reserve(size))
    for _ in range(2):
        xp.release_memory()
        for k in range(1, 9):
            xp.evaluate(square[k:] + 1)
    assert sizes == [BYTES] * 2


PROGRAM = """\
import multiprocessing
import numpy as np
a = np.sin(np.arange(2.0**20))
for i in range(300):
    a[i] += a[-i:].sum() if i % 50 == 1 else a[i + 1]
b = np.cos(a)
b[1:] += 1
def total(n):
    return float((b * n).sum()).hex()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert np.allclose(*map(float.fromhex, (pool.apply(total, [2]), total(2))))
print(total(3))
"""


def test_a_program_repeats_its_bits_and_its_forked_child_has_its_arrays(tmp_path, separate_memory):
    write(tmp_path, {"main.py": PROGRAM})
    first, second = (output_of(tmp_path, "--device", separate_memory, "main.py") for _ in range(2))
    assert first == second != ""


def test_a_compiled_loop_s_writes_reach_an_array_that_both_sides_have(tmp_path, separate_memory):
    program = """if True:
        import numpy as np
        def fill(a, b):
            for i in range(3000):
                a[i] = b[i] + 1
        a, b = np.zeros(1 << 17), np.ones(1 << 17)
        a[1:] += 1; b[1:] += 1
        np.spacing(a), np.spacing(b)
        fill(a, b)
        print(a.sum())
    """
    write(tmp_path, {"main.py": program})
    printed = output_of(tmp_path, "--device", separate_memory, "main.py", SHADOWARRAY_LOOPS="always")
    assert float(printed) == 2 + 3 * 2999 + (1 << 17) - 3000


def test_compiling_a_loop_changes_nothing_about_where_arrays_are(tmp_path, separate_memory):
    program = """if True:
        import sys
        import numpy as np
        def fill(a, b, count):
            for i in range(count):
                a[i] = b[i] + 1
        a, b = np.arange(1 << 17) / 2, np.arange(1 << 17) / 4
        for count in (1, 3000, 1):
            a *= 2; b *= 2
            np.spacing(a)
            fill(a, b, count)
            print([(x._storage.is_away, x._storage.has_gpu_copy) for x in (a, b)], a.sum())
        print(sum(site.loop.trips for site in sys.modules["shadowarray._loops.sites"].HOT if site.facts[0] == 5))
    """
    write(tmp_path, {"main.py": program})
    compiled, plain = (
        output_of(tmp_path, "--device", separate_memory, "main.py", SHADOWARRAY_LOOPS=mode).splitlines()
        for mode in ("always", "off")
    )
    assert compiled[:-1] == plain[:-1] and 2000 < int(compiled[-1]) < 3000


def test_pytorch_is_loaded_only_when_large_work_has_cost_as_much():
    code = """
        import sys, warnings
        from shadowarray._backends import devices
        import shadowarray as xp, shadowarray.numpy as np
        def absent(name, function):
            raise RuntimeError("No card.")
        devices._seems_present, devices._open = lambda name: True, absent
        xp.set_default_device("cuda")
        with warnings.catch_warnings(record=True) as seen:
            x = np.ones(1 << 20)
            print(x.device, x.device == "cuda", np.exp(np.zeros(3)).sum(), (x + 1).sum(), len(seen))
            x._storage.backend.start(3e9)
            print((x + 2).sum(), *[each.message for each in seen], "torch" in sys.modules)
    """
    assert run_python(code).splitlines() == [
        "cuda:0 True 3.0 2097152.0 0",
        "3145728.0 shadowarray goes on without the GPU. No card. False",
    ]


def test_a_gpu_that_is_plainly_absent_is_an_error_at_once():
    assert not devices._seems_present("cuda:99")
    with pytest.raises(RuntimeError, match="cuda"):
        snp.zeros(3, device="cuda:99")
