"""The fitted model as data: how it predicts, and its file."""
