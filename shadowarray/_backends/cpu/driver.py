"""The text of the native driver, which hands out a kernel's tasks to the calling thread and its helpers.

The calling thread takes tasks too, and returns only when every helper has left the job. So no helper is
ever needed, none holds a buffer after the call, and an interrupt arrives between kernels. Helpers never
touch the interpreter: they spin briefly after a job, and then sleep on a CPython lock, which is portable.
"""

from __future__ import annotations

import os

from .abi import KERNEL_PARAMETERS, LINE, WORDS, Field, Word
from .builder import Function, Target, module_text

# About 100 microseconds: the gap between the kernels of one evaluation, or of a loop.
_SPINS = 4000
_SPINS_PER_YIELD = 64
_PYBUF_STRIDES = 0x18
# Room for a `Py_buffer`, which the stable ABI starts with the address.
_BUFFER_WORDS = 16


def _word(f: Function, word: int) -> str:
    return f.at("@shared", int(word), "i64")


def _read(f: Function, word: Word, type: str = "i64") -> str:
    return f.let(f"load atomic {type}, ptr {_word(f, word)} seq_cst, align 8")


def _write(f: Function, word: Word, value: str | int, type: str = "i64") -> None:
    """Opening a job publishes what describes it."""
    order = "seq_cst" if word is Word.OPEN_JOB else "monotonic"
    f.do(f"store atomic {type} {value}, ptr {_word(f, word)} {order}, align 8")


def _add(f: Function, word: Word, amount: int) -> str:
    return f.let(f"atomicrmw add ptr {_word(f, word)}, i64 {amount} seq_cst")


def _field(f: Function, config: str, field: Field) -> str:
    return f.let(f"load i64, ptr {f.at(config, int(field), 'i64')}")


def _pause(f: Function) -> None:
    if f.target.is_x86:
        f.call("void", "llvm.x86.sse2.pause")


def _yield(f: Function) -> None:
    if os.name == "posix":
        f.call("i32", "sched_yield")


def _float_mode(f: Function) -> str:
    """This thread's control register, which says how to round and whether to flush subnormals to zero."""
    if f.target.is_x86:
        slot = f.stack_slot("i32")
        f.call("void", "llvm.x86.sse.stmxcsr", f"ptr {slot}")
        return f.let(f"zext i32 {f.let(f'load i32, ptr {slot}')} to i64")
    return f.call("i64", "llvm.aarch64.get.fpcr") if f.target.is_arm else "0"


def _set_float_mode(f: Function, mode: str) -> None:
    if f.target.is_x86:
        slot = f.stack_slot("i32")
        f.do(f"store i32 {f.let(f'trunc i64 {mode} to i32')}, ptr {slot}")
        f.call("void", "llvm.x86.sse.ldmxcsr", f"ptr {slot}")
    elif f.target.is_arm:
        f.call("void", "llvm.aarch64.set.fpcr", f"i64 {mode}")


def _helper_line(f: Function, thread: str) -> str:
    return f.at(_word(f, Word.HELPERS), f.i64("mul", thread, 2 * LINE), "i64")


def _share_of(f: Function, thread: str) -> tuple[str, str]:
    first = f.at(_helper_line(f, thread), LINE, "i64")
    return first, f.at(first, 1, "i64")


def _task(target: Target) -> Function:
    f = Function(
        "internal void @task(ptr %pointers, ptr %config, ptr %memory, i64 %finishing, i64 %task, i64 %thread)",
        target,
    )
    field: dict[Field, str] = {each: _field(f, "%config", each) for each in Field if each is not Field.PARAMS}
    finishing, is_split = f.i64("icmp ne", "%finishing", 0), f.i64("icmp sgt", field[Field.SPLITS], 1)
    splits = f.let(f"select i1 {finishing}, i64 {field[Field.FINISHING_SPLITS]}, i64 {field[Field.SPLITS]}")
    tile = f.i64("udiv", "%task", splits)

    def stretch(number: str, length: Field, end: str) -> list[str]:
        start = f.i64("mul", number, field[length])
        return [f"i64 {start}", f"i64 {f.least(f.i64('add', start, field[length]), end)}"]

    only_merges = f.let(f"and i1 {finishing}, {f.i64('icmp eq', splits, 1)}")
    chunks = f.let(f"select i1 {only_merges}, i64 0, i64 {field[Field.CHUNKS]}")
    ranges = [
        *stretch(f.i64("udiv", tile, field[Field.COLUMN_TILES]), Field.TILE_ROWS, field[Field.ROWS]),
        *stretch(f.i64("urem", tile, field[Field.COLUMN_TILES]), Field.TILE_COLUMNS, field[Field.COLUMNS]),
        *stretch(f.i64("urem", "%task", splits), Field.CHUNKS_PER_SPLIT, chunks),
    ]
    finish = f.let(f"icmp eq i1 {finishing}, {is_split}")
    owner = f.let(f"select i1 {is_split}, i64 {tile}, i64 %thread")
    scratch = f.at("%memory", f.i64("mul", owner, field[Field.SCRATCH_BYTES]))
    kernel = f.let(f"inttoptr i64 {field[Field.KERNEL]} to ptr")
    assert len(ranges) + 4 == len(KERNEL_PARAMETERS.split(","))
    f.do(f"call void {kernel}(ptr %pointers, ptr %config, {', '.join(ranges)}, i1 {finish}, ptr {scratch})")
    if target.is_x86:
        with f.when(f.i64("icmp ne", field[Field.STREAMS], 0)):
            f.call("void", "llvm.x86.sse.sfence")
    return f


def _take_tasks(target: Target) -> Function:
    """A thread starts with its own share, which is in its cache if the last kernel went over the same arrays."""
    f = Function("internal void @take_tasks(i64 %thread)", target)
    job = ", ".join(f"ptr {_read(f, word, 'ptr')}" for word in (Word.POINTERS, Word.CONFIG, Word.SCRATCH))
    finishing, threads = _read(f, Word.FINISHING), _read(f, Word.THREADS)
    with f.loop(0, threads, runs=True) as turn:
        following, end = _share_of(f, f.i64("urem", f.i64("add", "%thread", turn), threads))
        end = f.let(f"load i64, ptr {end}")
        with f.repeat() as after:
            seen = f.let(f"load atomic i64, ptr {following} monotonic, align 8")
            f.leave_unless(f.i64("icmp slt", seen, end), after)
            task = f.let(f"atomicrmw add ptr {following}, i64 1 seq_cst")
            f.leave_unless(f.i64("icmp slt", task, end), after)
            f.do(f"call void @task({job}, i64 {finishing}, i64 {task}, i64 %thread)")
    return f


def _help(target: Target) -> Function:
    f = Function("void @help(ptr %number)", target)
    thread = f.let("ptrtoint ptr %number to i64")
    asleep = _helper_line(f, thread)
    seen = f.stack_slot("i64")
    f.do(f"store i64 0, ptr {seen}")
    with f.repeat():
        next_round = f.label()
        with f.loop(1, _SPINS, runs=True) as spin:
            job = _read(f, Word.OPEN_JOB)
            with f.when(f.i64("icmp sgt", job, f.let(f"load i64, ptr {seen}"))):
                f.do(f"store i64 {job}, ptr {seen}")
                _add(f, Word.HELPING, 1)
                # The caller may have closed the job before it could see that we are in.
                still_open = f.i64("icmp eq", _read(f, Word.OPEN_JOB), job)
                is_wanted = f.i64("icmp slt", thread, _read(f, Word.THREADS))
                with f.when(f.let(f"and i1 {still_open}, {is_wanted}")):
                    _set_float_mode(f, _read(f, Word.FLOAT_MODE))
                    f.do(f"call void @take_tasks(i64 {thread})")
                _add(f, Word.HELPING, -1)
                f.leave_unless(f.let(f"xor i1 {is_wanted}, true"), next_round)
            _pause(f)
            # A thread of BLAS's may need this core, and its caller waits for it.
            with f.when(f.i64("icmp eq", f.i64("urem", spin, _SPINS_PER_YIELD), 0)):
                _yield(f)
        f.do(f"store atomic i64 1, ptr {asleep} seq_cst, align 8")
        lock = f.let(f"load ptr, ptr {f.at(asleep, 8)}")
        f.call("i32", "PyThread_acquire_lock", f"ptr {lock}", "i32 1")
        f.enter(next_round)
    return f


def _run(target: Target) -> Function:
    f = Function("void @run(ptr %config, ptr %pointers, ptr %scratch)", target)
    config, items, scratch = "%config", "%pointers", "%scratch"
    tiles, splits = _field(f, config, Field.TILES), _field(f, config, Field.SPLITS)
    with f.loop(0, f.least(splits, 2), runs=True) as finishing:
        is_first, later_splits = f.i64("icmp eq", finishing, 0), _field(f, config, Field.FINISHING_SPLITS)
        tasks = f.i64("mul", tiles, f.let(f"select i1 {is_first}, i64 {splits}, i64 {later_splits}"))
        threads = f.least(_field(f, config, Field.THREADS), tasks)
        for alone in f.either(f.i64("icmp sle", threads, 1)):
            if alone:
                with f.loop(0, tasks, runs=True) as task:
                    f.do(
                        f"call void @task(ptr {items}, ptr {config}, ptr {scratch}, i64 {finishing}, i64 {task}, i64 0)"
                    )
                continue
            for word, pointer in ((Word.POINTERS, items), (Word.CONFIG, config), (Word.SCRATCH, scratch)):
                _write(f, word, pointer, "ptr")
            _write(f, Word.FINISHING, finishing)
            _write(f, Word.THREADS, threads)
            _write(f, Word.FLOAT_MODE, _float_mode(f))
            with f.loop(0, threads, runs=True) as thread:
                for pointer, owner in zip(_share_of(f, thread), (thread, f.i64("add", thread, 1))):
                    f.do(f"store i64 {f.i64('udiv', f.i64('mul', owner, tasks), threads)}, ptr {pointer}")
            _write(f, Word.OPEN_JOB, f.i64("add", _add(f, Word.LAST_JOB, 1), 1))
            _share_job(f, threads)
    return f


def _share_job(f: Function, threads: str) -> None:
    # See `openblas.py`. Without its number, this changes one of its own.
    blas, own = _read(f, Word.BLAS_SPIN_TIME, "ptr"), f.stack_slot("i32")
    blas = f.let(f"select i1 {f.let(f'icmp eq ptr {blas}, null')}, ptr {own}, ptr {blas}")
    spin_time = f.let(f"atomicrmw xchg ptr {blas}, i32 0 monotonic")
    with f.loop(1, threads) as thread:
        asleep = _helper_line(f, thread)
        with f.when(f.i64("icmp ne", f.let(f"atomicrmw xchg ptr {asleep}, i64 0 seq_cst"), 0)):
            lock = f.let(f"load ptr, ptr {f.at(asleep, 8)}")
            f.call("void", "PyThread_release_lock", f"ptr {lock}")
    f.do("call void @take_tasks(i64 0)")
    _write(f, Word.OPEN_JOB, 0)
    f.do(f"store atomic i32 {spin_time}, ptr {blas} monotonic, align 4")
    with f.repeat() as after:
        with f.loop(0, _SPINS, runs=True):
            f.leave_unless(f.i64("icmp ne", _read(f, Word.HELPING), 0), after)
            _pause(f)
        _yield(f)  # The helper may be waiting for this very core.


def _run_arrays(target: Target) -> Function:
    """`run` as a CPython function of `(config, scratch, code, arrays)`, whose `self` is None."""
    f = Function("ptr @run_arrays(ptr %none, ptr %arguments, i64 %count)", target)
    config, scratch, _, arrays = (f.let(f"load ptr, ptr {f.at('%arguments', n, 'ptr')}") for n in range(4))
    count = f.call("i64", "PyTuple_Size", f"ptr {arrays}")
    view, pointers = f.let(f"alloca i64, i64 {_BUFFER_WORDS}"), f.let(f"alloca ptr, i64 {count}")
    done = f.label()

    def address_of(owner: str) -> str:
        status = f.call("i32", "PyObject_GetBuffer", f"ptr {owner}", f"ptr {view}", f"i32 {_PYBUF_STRIDES}")
        f.leave_unless(f.let(f"icmp eq i32 {status}, 0"), done)
        address = f.let(f"load ptr, ptr {view}")
        f.call("void", "PyBuffer_Release", f"ptr {view}")
        return address

    result = f.stack_slot("ptr")
    f.do(f"store ptr null, ptr {result}")
    with f.loop(0, count, runs=True) as number:
        address = address_of(f.call("ptr", "PyTuple_GetItem", f"ptr {arrays}", f"i64 {number}"))
        f.do(f"store ptr {address}, ptr {f.at(pointers, number, 'ptr')}")
    config, scratch = address_of(config), address_of(scratch)
    for is_brief in f.either(f.i64("icmp eq", _field(f, config, Field.THREADS), 0)):
        state = None if is_brief else f.call("ptr", "PyEval_SaveThread")
        f.do(f"call void @run(ptr {config}, ptr {pointers}, ptr {scratch})")
        if state is not None:
            f.call("void", "PyEval_RestoreThread", f"ptr {state}")
    f.call("void", "Py_IncRef", "ptr %none")
    f.do(f"store ptr %none, ptr {result}")
    f.enter(done)
    f.result = f"ptr {f.let(f'load ptr, ptr {result}')}"
    return f


def driver_text(target: Target) -> str:
    functions = (build(target) for build in (_task, _take_tasks, _help, _run, _run_arrays))
    return module_text(*functions, preamble=f"@shared = global [{WORDS} x i64] zeroinitializer, align 64")
