"""Running inference on a scan of any size, tile by tile."""
