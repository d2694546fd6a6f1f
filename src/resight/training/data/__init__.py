"""From samples to augmented batches."""
