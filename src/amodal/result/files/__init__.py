"""A result on disk: its archive, meshes and report."""
