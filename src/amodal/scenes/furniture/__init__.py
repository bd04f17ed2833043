"""Furniture generated out of parts, to train on."""

from .catalogue import CATEGORIES, make

__all__ = ["CATEGORIES", "make"]
