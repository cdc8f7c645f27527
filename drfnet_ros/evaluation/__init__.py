"""The scoring protocol and its results."""
