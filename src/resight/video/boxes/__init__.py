"""Readers of the files in which other trackers write their boxes."""
