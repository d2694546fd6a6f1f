"""Training. `fit.py` sets a run up, `trainer.py` holds the loop, and `step.py` is one step of it."""
