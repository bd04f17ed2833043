"""Finer levels, run only where the scan shows more than a coarser surface holds."""
