"""Is the search worth its time? Three contenders on scikit-learn's own tables."""

from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import automl

tables = {
    "breast cancer": datasets.load_breast_cancer(return_X_y=True),
    "wine": datasets.load_wine(return_X_y=True),
    "diabetes": datasets.load_diabetes(return_X_y=True),
    "hastie": datasets.make_hastie_10_2(1000, random_state=0),
    "moons": datasets.make_moons(1000, noise=0.3, random_state=0),
    "friedman 1": datasets.make_friedman1(1000, noise=1, random_state=0),
    "friedman 2": datasets.make_friedman2(1000, noise=100, random_state=0),
    "friedman 3": datasets.make_friedman3(1000, noise=0.1, random_state=0),
}
contenders = {
    "automl": {},
    "linear": {"algorithms": ["linear"]},
    "forest": (RandomForestClassifier(), RandomForestRegressor()),
}
results = automl.compare(tables, contenders, seeds=2, time_budget=2, out="study/")
print(results)
print("The page is study/report.html.")
