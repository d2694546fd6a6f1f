"""What models and embeddings files say about themselves, and how files are written."""
