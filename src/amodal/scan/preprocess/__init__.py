"""From a scan as it was read to clean points in metres."""
