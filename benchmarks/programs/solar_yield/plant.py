"""Panels that face south, and their inverter."""

import numpy as np


class Plant:
    def __init__(self, tilt, peak=5000.0, albedo=0.2):
        self.tilt, self.peak, self.albedo = np.radians(tilt), peak, albedo

    def irradiance(self, weather, sun):
        direct, diffuse = weather["direct"].to_numpy(), weather["diffuse"].to_numpy()
        flat, steep = np.cos(self.tilt), np.sin(self.tilt)
        facing = np.cos(sun.zenith) * flat + np.sin(sun.zenith) * steep * np.cos(sun.azimuth)
        facing = np.clip(facing, 0, 1)
        transmitted = 1 - np.exp(-facing / 0.16)
        ground = (direct * np.cos(sun.zenith) + diffuse) * self.albedo * (1 - flat) / 2
        return direct * facing * transmitted + diffuse * (1 + flat) / 2 + ground

    def power(self, weather, sun):
        light = self.irradiance(weather, sun)
        air, wind = weather["air"].to_numpy(), weather["wind"].to_numpy()
        cell = air + light * np.exp(-3.47 - 0.06 * wind)
        load = light / 1000 * (1 - 0.004 * (cell - 25))
        return self.peak * np.clip(load - 0.005 - 0.02 * load - 0.02 * load**2, 0, 0.85)
