"""Bringing scans into one frame, and noticing when they are not in one."""
