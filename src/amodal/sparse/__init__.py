"""Sparse voxel grids and convolutions. See docs/convolution.md."""

from amodal.sparse.backends import backend
from amodal.sparse.grid import Grid
from amodal.sparse.keys import Offsets, ball, cube, pack
from amodal.sparse.layers import Down, Onto, Submanifold, Up

__all__ = [
    "Down",
    "Grid",
    "Offsets",
    "Onto",
    "Submanifold",
    "Up",
    "backend",
    "ball",
    "cube",
    "pack",
]
