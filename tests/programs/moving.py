"""Generated programs on a GPU, whose arrays are moved between statements while the rule's numbers keep changing."""

import math
import random
from collections import Counter
from unittest import mock

import shadowarray as xp
import shadowarray.numpy as snp
from shadowarray._core import State
from shadowarray._runtime import placement
from tests.programs.drop_in import DropInGenerator, DropInMachine

MOVES_SEEN = Counter()


def send(x):
    """Leave the bytes of an array's storage on the GPU alone, unless they are shared."""
    xp.evaluate(x)
    placement.on_gpu(x._storage.backend, [x], 1 << 60, math.inf, x)


class MovingMachine(DropInMachine):
    def run(self, statement):
        if self.on_numpy:
            return super().run(statement)
        rng, before = random.Random(statement), (State.large, State.launch_cost, State.host_speed)
        gpu, room = State.home.start(math.inf) and State.home.gpu, rng.choice([0, 0, 1, 2, *[math.inf] * 6])
        on_first_stream = gpu.on_first_stream
        for x in self.arrays("v").values():
            if type(x) is snp.ndarray and rng.random() < 0.3:
                send(x) if rng.random() < 0.7 else x._storage.move_to_host()
                MOVES_SEEN["to the GPU" if x._storage.is_away else "to the host"] += 1

        def with_little_room(function, *arguments):
            """All that is done on the GPU for a movable array comes this way."""
            nonlocal room
            if function not in (gpu.copy_out, gpu.synchronize) and (room := room - 1) < 0:
                MOVES_SEEN["no room"] += 1
                raise MemoryError
            return on_first_stream(function, *arguments)

        if room < math.inf:
            xp.release_memory()
        State.large, State.launch_cost = rng.choice([0, 2, 8, 40, 3000]), rng.choice([1, 5_000, 10**9])
        State.host_speed, State.wasted = rng.choice([1, 30]), rng.choice([0, 0, 0, 10**6])
        try:
            with mock.patch.object(gpu, "on_first_stream", with_little_room):
                return super().run(statement)
        finally:
            State.large, State.launch_cost, State.host_speed = before


class MovingGenerator(DropInGenerator):
    machine_class = MovingMachine
