"""Numbers about a table or a model: doubts, profile, importance, learning curves."""
