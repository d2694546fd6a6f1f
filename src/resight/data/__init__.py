"""Folders and tables into samples and pixels."""
