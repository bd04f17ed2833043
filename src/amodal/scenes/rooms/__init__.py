"""Generated rooms, and what stands in them."""
