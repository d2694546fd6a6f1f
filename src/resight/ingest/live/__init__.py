"""Ingest that goes on until it is stopped: cameras' streams, and folders that a recorder fills."""
