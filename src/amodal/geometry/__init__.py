"""Points, rays and meshes: arrays in, arrays out, with no knowledge of scans or results."""
