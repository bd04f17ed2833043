"""From a scan to a signed distance field, and from the field to surfaces."""
