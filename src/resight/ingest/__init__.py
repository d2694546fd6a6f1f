"""Turn pictures and videos into the rows of a store."""
