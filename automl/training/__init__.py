"""The stages of fit and refit. Start at stages.py."""
