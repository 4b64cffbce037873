"""Correlated prices with fat tails, whose volatility rises as they fall."""

import numpy as np
import pandas as pd
from scipy.linalg import cholesky, toeplitz

SPOT, VOLATILITY, RATE = 100.0, 0.3, 0.03


class Market:
    def __init__(self, names, rng):
        self.names, self.rng = names, rng
        self.mixing = cholesky(toeplitz(0.6 ** np.arange(len(names))))

    def scenarios(self, count, days):
        shocks = self.rng.standard_normal((count, len(self.names))) @ self.mixing
        shocks *= np.sqrt(6 / self.rng.chisquare(8, (count, 1)))
        returns = shocks * VOLATILITY * np.sqrt(days / 252)
        prices = pd.DataFrame(SPOT * np.exp(returns), columns=self.names)
        volatilities = pd.DataFrame(VOLATILITY * np.exp(-1.5 * returns), columns=self.names)
        return pd.concat({"price": prices, "volatility": volatilities}, axis=1)
