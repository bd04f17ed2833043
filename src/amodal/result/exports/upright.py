"""The frame of an export: the scan's own, in metres, and turned no more than puts +Z up."""

import numpy as np
from scipy.spatial.transform import Rotation

from amodal.scan import Frame

Z = np.array([0.0, 0.0, 1.0])
FAR = 1000.0  # metres: simulators lose precision beyond this


def upright_frame(frame: Frame, lean: float = 0.0) -> Frame:
    """As a `Frame`, whose `to_scan` takes levelled points into the export.

    If up is within `lean` degrees of one of the scan's axes, that axis is taken for it.
    """
    up = frame.directions_to_scan(Z)
    axis = np.sign(up) * (np.arange(3) == np.abs(up).argmax())
    if up @ axis > np.cos(np.radians(lean)):
        up = axis
    turn = Rotation.align_vectors(Z, up)[0].as_matrix()
    centre = frame.origin * frame.stretch * frame.scale
    if np.linalg.norm(centre) > FAR:
        centre = centre - centre.round()
    return Frame(frame.rotation / frame.stretch @ turn.T, turn @ centre, 1.0)


def from_scan(frame: Frame, upright: Frame) -> np.ndarray:
    """4 × 4, from the scan's frame and units to the export's, for column vectors."""
    return np.linalg.solve(upright.matrix, frame.matrix)
