"""The kernels that every tree method shares."""
