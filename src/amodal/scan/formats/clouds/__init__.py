"""Formats that hold only points."""
