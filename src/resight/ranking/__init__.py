"""Distances, neighbours and re-rankers, on arrays."""
