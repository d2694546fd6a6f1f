"""The search page and the HTTP API of a store."""
