"""Claims per year of cover, and a price that never falls as power rises. The data is generated."""

import numpy as np
import pandas as pd

import automl

rng, n = np.random.default_rng(0), 8000
policies = pd.DataFrame(
    {
        "driver_age": rng.integers(18, 85, n),
        "power": rng.integers(40, 220, n),
        "area": rng.choice(["city", "town", "country"], n),
        "years": rng.uniform(0.1, 1, n).round(2),
    }
)
rate = 0.1 * np.exp(
    policies.power / 150 + (policies.driver_age < 25) + 0.4 * (policies.area == "city")
)
policies["claims"] = rng.poisson(rate * policies.years)

model = automl.fit(
    policies, "claims", exposure="years", monotone={"power": "increasing"}, time_budget=10
)
print(f"Expected {model.metric}: {model.expected_score}")
predicted = model.oof_predictions().sum()
print(f"Claims: {policies.claims.sum()} made, {predicted:.0f} predicted out of fold.")

quotes = pd.DataFrame({"driver_age": 40, "power": [60, 100, 140, 180], "area": "town"})
cost_of_a_claim = 2500
print(quotes.assign(premium=(cost_of_a_claim * model.predict(quotes, exposure=1)).round()))
