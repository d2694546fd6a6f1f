"""The schema of a training recipe, and the built-in recipes as TOML files."""
