"""Objects, their history, the semantic map and transforms."""
