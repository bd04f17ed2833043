"""Plumbing: threads, workers, memory and files that are written whole."""
