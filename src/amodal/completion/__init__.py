"""From a scan to a result: choose the method, level the scan, run, and trim."""
