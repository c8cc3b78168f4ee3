"""Numbers about a table or a model: data checks, profile, importance, learning curves."""
