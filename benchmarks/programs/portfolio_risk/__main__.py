"""The value at risk of a book of options, by repricing it under simulated moves of the market."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from instruments import Option
from market import Market
from scipy import stats

rng = np.random.default_rng(7)
market = Market(["grain", "metal", "oil", "power"], rng)
scenarios = market.scenarios(300_000, days=10)
book = pd.DataFrame(
    {
        "underlying": rng.choice(market.names, 40),
        "strike": rng.uniform(80, 120, 40),
        "years": rng.uniform(0.2, 2, 40),
        "quantity": rng.integers(-50, 50, 40),
    }
)

gains = pd.DataFrame(
    {
        name: sum(
            Option(row.strike, row.years, row.quantity).gain(scenarios, name) for row in rows.itertuples()
        )
        for name, rows in book.groupby("underlying")
    }
)
total = gains.sum(axis=1).to_numpy()
at_risk = np.percentile(total, 1)

figure, axes = plt.subplots()
axes.hist(total, bins=80)
axes.axvline(at_risk, color="red")
figure.savefig(io.BytesIO(), format="png")

print(f"value at risk {at_risk:.10e}, skew {stats.skew(total):.8e}")
for name, share in gains[total < at_risk].mean().items():
    print(f"shortfall from {name} {share:.10e}")
