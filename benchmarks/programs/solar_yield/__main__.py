"""A year of one-minute weather, and the energy that differently tilted solar arrays would make of it."""

import io

import matplotlib.pyplot as plt
import pandas as pd
from plant import Plant
from scipy.optimize import minimize_scalar
from weather import Site

site = Site(latitude=48.1)
weather = site.weather(2023)
sun = site.sun(weather.index)

power = pd.DataFrame(
    {tilt: Plant(tilt).power(weather, sun) for tilt in range(0, 91, 15)}, index=weather.index
)
monthly = power.resample("MS").sum() / 60e3
best = minimize_scalar(
    lambda tilt: -Plant(tilt).power(weather, sun).sum(),
    bounds=(0, 90),
    method="bounded",
    options={"xatol": 0.1},
)

figure, axes = plt.subplots()
axes.plot(monthly.index.month, monthly.to_numpy())
axes.set(xlabel="month", ylabel="kWh")
figure.savefig(io.BytesIO(), format="png")

print(f"best tilt {best.x:.1f}")
for tilt, energy in monthly.sum().items():
    print(f"tilt {tilt}: {energy:.10e} kWh")
