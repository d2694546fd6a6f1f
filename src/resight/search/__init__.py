"""Rank the pictures of a folder, an embeddings file or a store by likeness to a query."""
