"""Targets, groups and time, the split plan, and cross-fitted early stopping."""
