"""The losses, and the objective that weighs them as a recipe says."""
