"""Simulated sensors, where they are pointed, and their faults."""
