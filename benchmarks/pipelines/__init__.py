"""Resight's models beside other people's runtimes, and inside their trackers."""
