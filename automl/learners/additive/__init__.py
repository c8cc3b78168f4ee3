"""The kernels of the additive model."""
