"""What comes out: surfaces, queries, files and the preview."""
