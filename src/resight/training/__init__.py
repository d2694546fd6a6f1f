"""The trainer. `trainer.py` holds the loop, and `step.py` one step of it."""
