"""The stored collection: a LanceDB table of vectors and crops, with the model that filled it."""
