"""The networks, and the voxel features that they read."""
