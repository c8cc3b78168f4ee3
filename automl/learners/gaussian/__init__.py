"""The covariance of the Gaussian process, and how its scales are learned."""
