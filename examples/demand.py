"""Two weeks of demand for each store, with planned promotions. The sales are generated."""

import numpy as np
import pandas as pd

import automl

rng = np.random.default_rng(0)
days = pd.date_range("2025-01-01", periods=414)
sales = pd.MultiIndex.from_product([["north", "south", "west"], days], names=["store", "day"])
sales = sales.to_frame(index=False).assign(promotion=rng.random(len(sales)) < 0.1)
usual = sales.store.map({"north": 40, "south": 90, "west": 25}) * (
    1 + 0.4 * (sales.day.dt.day_of_week > 4)
)
sales["units"] = rng.poisson(usual * (1 + 0.6 * sales.promotion))
history, plan = sales[sales.day < days[-14]], sales[sales.day >= days[-14]].drop(columns="units")

forecaster = automl.forecast(
    history, "units", time="day", series="store", horizon=14, future=["promotion"], time_budget=10
)
print(forecaster.predict(future=plan).head(7))
forecaster.report("demand.html", future=plan)
