"""The two papers' experiments: what to train, what to compare, and what the comparison shows."""
