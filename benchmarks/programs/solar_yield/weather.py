"""Where the sun is, and made-up measurements of what reaches the ground."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d


@dataclass
class Sun:
    zenith: np.ndarray
    azimuth: np.ndarray


@dataclass
class Site:
    latitude: float

    def sun(self, times):
        day, minute = times.dayofyear.to_numpy(), (times.hour * 60 + times.minute).to_numpy()
        latitude = np.radians(self.latitude)
        declination = np.radians(23.45) * np.sin(2 * np.pi * (284 + day) / 365)
        hour = np.radians(minute / 4 - 180)
        height = np.sin(latitude) * np.sin(declination) + np.cos(latitude) * np.cos(declination) * np.cos(
            hour
        )
        south = np.cos(hour) * np.sin(latitude) - np.tan(declination) * np.cos(latitude)
        return Sun(np.arccos(height), np.arctan2(np.sin(hour), south))

    def weather(self, year):
        times = pd.date_range(f"{year}-01-01", f"{year}-12-31 23:59", freq="min")
        rng = np.random.default_rng(year)
        noise = uniform_filter1d(rng.standard_normal(len(times)), 400)
        clear = 1 / (1 + np.exp(-30 * noise))
        height = np.maximum(np.cos(self.sun(times).zenith), 0)
        direct = np.where(height > 0, 1353 * clear * 0.7 ** ((height + 0.03) ** -0.678), 0)
        diffuse = height * (260 - 170 * clear)
        columns = {
            "direct": direct,
            "diffuse": diffuse,
            "air": 4 + 20 * height,
            "wind": rng.weibull(2, len(times)),
        }
        return pd.DataFrame(columns, index=times)
