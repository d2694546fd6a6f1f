"""The stored collection: a catalog of items, their vectors and crops, and the model that filled it."""
