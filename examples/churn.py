"""Whom to call before they leave, and why. The customers are generated."""

import numpy as np
import pandas as pd

import automl

rng, n = np.random.default_rng(0), 4000
customers = pd.DataFrame(
    {
        "months": rng.integers(1, 72, n),
        "contract": rng.choice(["monthly", "one year", "two years"], n),
        "bill": rng.gamma(9, 7, n).round(2),
        "complaints": rng.poisson(0.6, n),
    }
)
risk = 1.5 * (customers.contract == "monthly") + 0.8 * customers.complaints - customers.months / 20
customers["churn"] = np.where(risk + rng.logistic(size=n) > 1, "yes", "no")
past, current = customers[:3000], customers[3000:]

model = automl.fit(past, "churn", time_budget=10)
print(f"Expected log loss: {model.expected_score}")

# Losing a customer costs 200, and calling one who would have stayed costs 30.
model = model.with_costs(miss=200, false_alarm=30)
to_call = current[model.predict(current) == "yes"]
print(f"Call the {len(to_call)} of {len(current)} whose risk is above {model.threshold:.0%}.")
print(model.explain(to_call[:5]).reasons(2).to_string())
model.report("churn.html", current)
print("The report is churn.html.")
