"""European calls, priced by Black and Scholes's formula."""

from dataclasses import dataclass

import numpy as np
from market import RATE, SPOT, VOLATILITY
from scipy.special import ndtr


@dataclass
class Option:
    strike: float
    years: float
    quantity: int

    def value(self, price, volatility):
        spread = volatility * np.sqrt(self.years)
        upper = (np.log(price / self.strike) + (RATE + volatility**2 / 2) * self.years) / spread
        return price * ndtr(upper) - self.strike * np.exp(-RATE * self.years) * ndtr(upper - spread)

    def gain(self, scenarios, name):
        moved = self.value(scenarios["price", name].to_numpy(), scenarios["volatility", name].to_numpy())
        return self.quantity * (moved - self.value(SPOT, VOLATILITY))
