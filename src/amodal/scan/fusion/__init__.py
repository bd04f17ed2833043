"""Many views of one place as one cloud: readings are averaged in cells, and rays vote."""
