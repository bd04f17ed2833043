"""A result as a grid, a navigation map or a simulator's scene: +Z up, and in metres."""
