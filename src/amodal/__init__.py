"""Complete a partial 3D scan, and know which parts are guesses."""
