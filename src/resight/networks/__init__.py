"""The PyTorch definitions."""
