"""Samples, augmentation and the training loop."""
