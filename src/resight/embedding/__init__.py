"""Open a model file, and turn pictures into vectors."""
