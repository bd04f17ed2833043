"""Formats that can hold triangles."""
