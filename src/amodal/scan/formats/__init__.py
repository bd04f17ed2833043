"""One reader a format. Each has `read(path, collector) -> Scan` and is imported when needed."""
