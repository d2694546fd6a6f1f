"""Recipes, sampling, losses, the one training loop, and export."""
