"""Run Resight's models on the workers of a Ray cluster."""
