"""Where to scan next. Everything here is in the levelled frame, in metres."""
