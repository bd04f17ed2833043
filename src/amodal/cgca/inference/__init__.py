"""From a voxelised scan through the two chains to a mesh."""
