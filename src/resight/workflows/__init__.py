"""What a user asks for, one module each. These are the Python API."""
