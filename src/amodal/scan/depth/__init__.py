"""Depth images: intrinsics, unprojection and flying pixels."""
