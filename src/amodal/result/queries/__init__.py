"""What a result says about space: occupancy, distance and collision."""
