"""Built-in metrics, the user's own, and the smooth loss that stands in for them."""
