"""Made-up recordings: a shaft's harmonics, noise, and the ringing of a damaged bearing."""

from dataclasses import dataclass

import numpy as np

RATE = 25_600


@dataclass
class Machine:
    name: str
    speed: float
    wear: float

    @property
    def defect_frequency(self):
        return 3.57 * self.speed

    def record(self, seconds, rng):
        t = np.arange(seconds * RATE) / RATE
        shaft = sum(np.sin(2 * np.pi * order * self.speed * t + order) / order for order in range(1, 5))
        since_impact = t % (1 / self.defect_frequency)
        ringing = np.exp(-900 * since_impact) * np.sin(2 * np.pi * 3200 * since_impact)
        return shaft + 2 * self.wear * ringing + 0.3 * rng.standard_normal(t.size)
