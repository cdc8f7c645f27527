"""The rolling bird's-eye view, and each pedestrian's cut of it."""
