"""Gaussian process implicit surfaces: completion with no training, and a real posterior."""

from amodal.geometry.meshes.marching_cubes import Contour
from amodal.gpis.constraints import along_normals, inside_outside
from amodal.gpis.domain import Domain
from amodal.gpis.field import GPIS
from amodal.gpis.kernels import Kernel, Matern, SquaredExponential, ThinPlate
from amodal.gpis.method import estimate
from amodal.gpis.posterior import Draw, Posterior

__all__ = [
    "GPIS",
    "Contour",
    "Domain",
    "Draw",
    "Kernel",
    "Matern",
    "Posterior",
    "SquaredExponential",
    "ThinPlate",
    "along_normals",
    "estimate",
    "inside_outside",
]
