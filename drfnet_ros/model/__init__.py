"""The network, its presets and its checkpoints."""
