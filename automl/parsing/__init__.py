"""A column's cells as numbers, dates, durations or category keys."""
