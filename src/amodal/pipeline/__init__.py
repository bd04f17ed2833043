"""From a scan to a result: level, choose the method, run, trim."""
