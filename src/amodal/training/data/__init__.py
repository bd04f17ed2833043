"""From scenes to batches of windows."""
