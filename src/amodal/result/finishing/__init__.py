"""From a method's full mesh to the one that users get: coloured, light and textured."""
