"""Furniture generated out of parts, to train on.

A recipe takes `Choices` as `r`, where `r(a, b)` is a uniform draw, and returns triangles in metres.
Throughout, w, d and h are width, depth and height, and t is a thickness. The order of the draws is
part of a recipe: a seed gives the same piece only while it stays.
"""

from .catalogue import CATEGORIES, make

__all__ = ["CATEGORIES", "make"]
