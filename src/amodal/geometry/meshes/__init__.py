"""Triangle meshes: extracting, editing, sampling, measuring and drawing them."""
