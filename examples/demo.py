"""Fit the Wisconsin breast cancer table, which scikit-learn bundles, and show the leaderboard."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import automl

table = load_breast_cancer(as_frame=True)
diagnosis = table.target.map(dict(enumerate(table.target_names.tolist()))).rename("diagnosis")
X_train, X_test, y_train, y_test = train_test_split(
    table.data, diagnosis, stratify=diagnosis, random_state=0
)

model = automl.fit(X_train, y_train, time_budget=10)

board = model.leaderboard(X_test, y_test).query("kept")
columns = ["model", "score", "test_score", "validated_by", "weight", "selected"]
print(board[columns].round(4).to_string(index=False))
print(f"Expected log loss: {model.expected_score}")
print(f"Accuracy on {len(X_test)} unseen rows: {model.evaluate(X_test, y_test)['accuracy']:.1%}")
