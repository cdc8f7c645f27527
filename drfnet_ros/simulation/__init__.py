"""Simulated scenes, for training and for the demo."""
