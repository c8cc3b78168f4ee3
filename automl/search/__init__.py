"""Trials: what to try, evaluating it, and keeping the results."""
