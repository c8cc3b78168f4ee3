"""The search: its space, the evaluation of a candidate, the schedule and the workers."""
