"""What a trial will cost, and how much time and memory it gets."""
