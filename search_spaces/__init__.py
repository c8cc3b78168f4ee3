"""The search space as data: a TOML file per algorithm, and the opening portfolio."""
