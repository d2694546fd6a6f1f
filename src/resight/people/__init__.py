"""Group a store's items into people, under the user's decisions."""
