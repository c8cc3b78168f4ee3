"""The conditional search space, read from the TOML files."""
