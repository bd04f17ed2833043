"""Next views as they are drawn: a camera, an arrow to what it would reveal, and its rank."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial.transform import Rotation

from amodal.geometry.meshes.mesh import Mesh
from amodal.result.result import Result
from amodal.result.views.camera import axes
from amodal.result.views.choosing import GAZE
from amodal.result.views.proposing import View
from amodal.result.views.visibility import Hidden

if TYPE_CHECKING:
    from viser import FrameHandle, SceneApi

COLOR = (240, 110, 20)
STUB = 0.25  # of the scene's size: the arrow of a view that has no guessed surface ahead


@dataclass(frozen=True)
class Mark:
    """Levelled, and in metres."""

    position: np.ndarray
    turn: Rotation
    target: np.ndarray
    gain: float


def marks_of(views: Sequence[View], result: Result, mesh: Mesh) -> list[Mark]:
    """Each target is in the midst of the mesh's guessed surface that is in sight, and ahead."""
    if not views:
        return []
    frame, marks = result.record.scan.frame, []
    estimate = replace(result.record.estimate, best=mesh, samples=())
    hidden = Hidden.of(estimate, result.support, np.random.default_rng(0))
    positions = frame.to_level(np.array([view.position for view in views]))
    unseen = np.ones(len(hidden.positions), bool)
    sights = hidden.seen_from(positions, 0.0, np.inf)
    for view, position, in_sight in zip(views, positions, sights, strict=True):
        aim = frame.directions_to_level(view.direction)
        ahead = in_sight & GAZE.covers(aim[None], hidden.positions - position)[0]
        shown = hidden.positions[ahead & unseen if (ahead & unseen).any() else ahead]
        unseen &= ~in_sight
        if len(shown):
            target = shown[np.linalg.norm(shown - shown.mean(axis=0), axis=1).argmin()]
        else:
            target = position + STUB * np.linalg.norm(np.ptp(mesh.vertices, axis=0)) * aim
        turn = Rotation.from_matrix(frame.rotation @ view.pose[:3, :3])
        marks.append(Mark(position, turn, target, view.gain))
    return marks


def draw_marks(scene: "SceneApi", marks: Sequence[Mark], scene_size: float) -> "FrameHandle":
    """Returns the node that holds them all."""
    group, size = scene.add_frame("/views", show_axes=False), min(scene_size / 30, 0.5)
    for number, mark in enumerate(marks, 1):
        scene.add_camera_frustum(
            f"/views/{number}/camera",
            np.radians(60),
            4 / 3,
            scale=size,
            thickness=2.5,
            thickness_units="screen",
            color=COLOR,
            wxyz=np.roll(mark.turn.as_quat(), 1),
            position=mark.position,
        )
        arrow = _arrow(mark.position, mark.target, size)
        scene.add_line_segments(
            f"/views/{number}/arrow", arrow, COLOR, thickness=3.5, thickness_units="screen"
        )
        scene.add_label(
            f"/views/{number}/label",
            str(number),  # the rest is in the panel, since longer labels hide each other
            position=mark.position + np.array([0, 0, size / 3]),
            font_screen_scale=1.6,
            anchor="bottom-center",
        )
    return group


def _arrow(tail: np.ndarray, tip: np.ndarray, head: float) -> np.ndarray:
    """(5, 2, 3): a shaft and four barbs. Lines keep their width however far away they are."""
    length = float(np.linalg.norm(tip - tail))
    ahead, right, down = min(head, length / 2) * axes((tip - tail)[None] / length)[:, 0]
    barbs = tip - ahead + 0.35 * np.array([right, -right, down, -down])
    return np.array([[start, tip] for start in (tail, *barbs)])
