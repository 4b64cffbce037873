"""Run generated programs for a while: `python -m tests.programs.soak MINUTES [FIRST_SEED] [DEVICE]`."""

import itertools
import sys
import time
from functools import partial

import shadowarray as xp
from shadowarray._backends.settings import settings
from tests.programs.drop_in import DropInGenerator
from tests.programs.generator import Generator, generate
from tests.programs.moving import MovingGenerator
from tests.programs.reference import failure_of, shrink
from tests.support import run_step_by_step


def report_of(seed, *, large, length=16, generator=Generator):
    """A shrunk program that fails, with its error, or None."""
    statements = generate(seed, large=large, length=length, generator=generator)
    fails = partial(failure_of, machine_class=generator.machine_class)
    if fails(statements) is None:
        return None
    statements = shrink(statements, fails)
    return "\n".join(
        [
            f"# seed {seed}, {xp.get_fusion()}, {generator.__name__}",
            *statements,
            repr(fails(statements))[:600],
        ]
    )


def main(minutes="20", first_seed="0", device="cpu"):
    xp.set_default_device(device)
    deadline = time.monotonic() + 60 * float(minutes)
    routes = [
        ("always", False),
        ("auto", True),
        ("always", False),
        ("always", True),
        ("auto", False),
        ("off", False),
        ("steps", False),
        ("steps", True),
    ]
    generators = [
        Generator,
        DropInGenerator,
        *[MovingGenerator] * 2 * (device not in ("cpu", "triton-interpreter")),
    ]
    count = failures = 0
    for seed, (mode, large) in zip(itertools.count(int(first_seed)), itertools.cycle(routes)):
        if time.monotonic() > deadline or failures >= 6:
            break
        settings.compiling = "wait"
        run_step_by_step() if mode == "steps" else xp.set_fusion(mode)
        count += 1
        generator = generators[seed // len(routes) % len(generators)]
        large = large and device != "triton-interpreter"
        if report := report_of(seed, large=large, length=16 + seed % 17, generator=generator):
            failures += 1
            print(report, end="\n\n", flush=True)
    print(f"{count - failures} passed, {failures} failed")
    return failures


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
