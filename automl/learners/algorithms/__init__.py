"""A module per family of algorithms. The registry finds the `SPECS` of each."""
