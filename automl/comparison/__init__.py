"""A study: contenders on shared splits of many tables, and what can be concluded from it."""
