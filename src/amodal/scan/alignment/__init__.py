"""The canonical frame: up, the floor, the walls' heading and the origin."""
