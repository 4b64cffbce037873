"""The usual measures of a bearing's condition."""

import numpy as np
from machines import RATE
from scipy import signal


class Analysis:
    def __init__(self, machine, samples):
        self.machine = machine
        self.band = signal.sosfilt(signal.butter(4, [2000, 5000], "bandpass", fs=RATE, output="sos"), samples)
        self.envelope = np.abs(signal.hilbert(self.band))

    def moment(self, order):
        return np.mean(((self.band - self.band.mean()) / self.band.std()) ** order)

    def amplitude_at(self, frequency):
        phase = 2 * np.pi * frequency * np.arange(self.envelope.size) / RATE
        varying = self.envelope - self.envelope.mean()
        return 2 * np.hypot(np.mean(varying * np.cos(phase)), np.mean(varying * np.sin(phase)))

    def features(self):
        rms = np.sqrt(np.mean(self.band**2))
        return {
            "wear": self.machine.wear,
            "rms": rms,
            "crest": np.max(np.abs(self.band)) / rms,
            "kurtosis": self.moment(4),
            "energy": np.mean(self.band[1:-1] ** 2 - self.band[:-2] * self.band[2:]),
            "defect": sum(self.amplitude_at(order * self.machine.defect_frequency) for order in (1, 2, 3)),
        }
