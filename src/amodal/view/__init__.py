"""A result in the browser."""
