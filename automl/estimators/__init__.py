"""The scikit-learn estimators. They are imported on first use."""
