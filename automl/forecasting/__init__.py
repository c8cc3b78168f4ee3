"""Series in a long table to a table that the search can learn, and back to forecasts."""
