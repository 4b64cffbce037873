"""Finding worn bearings in recordings of machines' vibration."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from features import Analysis
from machines import Machine

rng = np.random.default_rng(3)
machines = [Machine(f"pump {number}", rng.uniform(20, 30), wear=number % 4 / 3) for number in range(12)]
report = pd.DataFrame([Analysis(machine, machine.record(20, rng)).features() for machine in machines])

figure, axes = plt.subplots()
axes.scatter(report["kurtosis"], report["defect"], c=report["wear"])
axes.set(xlabel="kurtosis", ylabel="envelope at the defect's frequency")
figure.savefig(io.BytesIO(), format="png")

for wear, row in report.groupby("wear").mean().iterrows():
    print(f"wear {wear:.2f}:", *(f"{name} {value:.8e}" for name, value in row.items()))
