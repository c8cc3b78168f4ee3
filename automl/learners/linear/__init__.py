"""The losses and solvers that linear models share."""
