"""Whether a recording's frames agree with each other, and in which convention of poses.

A point of one frame agrees with another frame that measures the same depth there. It conflicts
with one that sees past it. A point that is hidden or out of view says nothing.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from amodal.errors import InputError
from amodal.scan.depth.camera import DepthFrame
from amodal.scan.depth.intrinsics import Intrinsics
from amodal.scan.recordings.poses import CONVENTIONS, Convention

TRIPLETS = 8  # of frames that are compared, spread along the recording
WIDTH, PROBES = 160, 500  # pixels across, and points, of each frame compared
TOLERANCE = 0.06  # of the depth
CONFLICT_COST = 3  # in agreeing points
LEAST_EVIDENCE = 0.1  # votes for each point
CLEAR_LEAD = 0.15
FLAWLESS, AGREEING, DISAGREEING = 0.02, 0.15, 0.35  # shares of conflicts
MISTAKEN_SCALES = (5, 1 / 5, 4, 10, 1 / 10)  # for 1000: TUM's 5000, RealSense's 4000 or 10000
BASELINE = 0.1  # of the depth: the least spread of cameras that tells a scale
FAR_APART = 100.0  # cameras further apart than this may be in millimetres


class ConventionVotes(NamedTuple):
    """For each convention, and for each point that was tried."""

    agreeing: np.ndarray
    conflicting: np.ndarray

    @property
    def shares(self) -> np.ndarray:
        return self.conflicting / np.maximum(self.agreeing + self.conflicting, 1e-9)

    @property
    def scores(self) -> np.ndarray:
        return self.agreeing - CONFLICT_COST * self.conflicting

    def winner_over(self, usual: "ConventionVotes", held: int) -> int | None:
        """The convention that clearly beats the one held so far, if any does."""
        # A wrong convention can avoid conflicts by scattering the frames, so that few overlap.
        is_rival = self.agreeing > max(LEAST_EVIDENCE, usual.agreeing[held] / 2)
        is_rival &= self.shares < max(AGREEING, usual.shares[held] / 2)
        is_rival &= self.scores > usual.scores[held] + CLEAR_LEAD * abs(usual.scores[held])
        return int(np.where(is_rival, self.scores, -np.inf).argmax()) if is_rival.any() else None


def agreed_convention(sampled: Iterable[DepthFrame], scale: float) -> Convention | None:
    """OpenCV's, unless the frames clearly agree better in another. None if they do not tell."""
    frames = [_shrunk(frame) for frame in sampled]
    votes = _votes(frames)
    best = votes.winner_over(votes, 0) or 0
    _check_scale(frames, votes, best, scale)
    if votes.shares[best] > DISAGREEING and votes.conflicting[best] > LEAST_EVIDENCE:
        raise InputError(
            f"its frames do not agree with each other: where they overlap, "
            f"{votes.shares[best]:.0%} of the points lie in space that another frame saw through, "
            "and no other convention of poses mends that. Check --depth-scale and --intrinsics, "
            "and that the poses are in metres and belong to these frames"
        )
    return CONVENTIONS[best] if votes.agreeing[best] > LEAST_EVIDENCE else None


def _check_scale(frames: list[DepthFrame], votes: ConventionVotes, held: int, scale: float) -> None:
    """Refuse depths and poses in different units. Which of them is in metres cannot be told."""
    poses = CONVENTIONS[held].to_opencv(np.array([frame.pose for frame in frames]))
    spread = np.ptp(poses[:, :3, 3], axis=0).max()
    is_scattered = spread > FAR_APART and votes.agreeing[held] < LEAST_EVIDENCE
    if is_scattered and _votes(frames, 0.001).winner_over(votes, held) is not None:
        raise InputError("its poses seem to be in millimetres; they must be in metres")
    if votes.shares[held] < FLAWLESS:
        return
    # Drawing the cameras together also hides the jitter of one that only turns on the spot.
    depth = np.nanmedian([_probes(frame)[:, 2] for frame in frames])
    factors = [each for each in MISTAKEN_SCALES if each > 1 or each * spread > BASELINE * depth]
    scaled = {factor: _votes(frames, factor) for factor in factors}
    factor, other = max(scaled.items(), key=lambda item: item[1].scores.max())
    winner = other.winner_over(votes, held)
    if (
        winner is not None
        and other.shares[winner] < min(AGREEING, votes.shares[held] / 2)
        and other.agreeing[winner] > votes.agreeing[held]
    ):
        raise InputError(
            f"its frames do not agree with each other at {scale:g} depth units to the metre; "
            f"if its poses are in metres, give --depth-scale {scale * factor:g}"
        )


def sample(count: int) -> np.ndarray:
    """Frames from all over, each with a near and a less near neighbour that may overlap it."""
    if count <= 3 * TRIPLETS:
        return np.arange(count)
    offsets = np.array([0, 1 + count // 200, 2 + count // 30])
    return np.unique(
        np.linspace(0, count - 1 - offsets[-1], TRIPLETS).astype(int)[:, None] + offsets
    )


def _shrunk(frame: DepthFrame) -> DepthFrame:
    step, lens = max(frame.depth.shape[1] // WIDTH, 1), frame.intrinsics
    lens = Intrinsics(lens.fx / step, lens.fy / step, lens.cx / step, lens.cy / step)
    return DepthFrame(frame.depth[::step, ::step].copy(), lens, frame.pose)


def _votes(frames: list[DepthFrame], stretch: float = 1.0) -> ConventionVotes:
    """Over all pairs of frames, with the cameras `stretch` times as far apart."""
    written = np.array([frame.pose for frame in frames])
    written[:, :3, 3] *= stretch
    poses = np.array([convention.to_opencv(written) for convention in CONVENTIONS])
    probes = np.array([_probes(frame) for frame in frames])
    votes = np.zeros((2, len(CONVENTIONS)))
    for at, frame in enumerate(frames):
        moves = np.linalg.inv(poses[:, at, None]) @ poses
        points = probes @ moves[..., :3, :3].mT + moves[..., None, :3, 3]
        agreeing, conflicting = (found.sum(axis=-1) for found in _compare(points, frame))
        # A frame with itself, or with one from the same viewpoint, agrees in every convention.
        telling = agreeing.min(axis=0) < 0.9 * np.isfinite(probes[..., 0]).sum(axis=1)
        votes += agreeing[:, telling].sum(axis=1), conflicting[:, telling].sum(axis=1)
    return ConventionVotes(*votes / (len(frames) * PROBES))


def _probes(frame: DepthFrame) -> np.ndarray:
    points = frame.intrinsics.unproject(frame.depth)[np.isfinite(frame.depth)]
    if not len(points):
        return np.full((PROBES, 3), np.nan)
    return np.random.default_rng(0).choice(points, PROBES)


def _compare(points: np.ndarray, frame: DepthFrame) -> tuple[np.ndarray, np.ndarray]:
    from scipy import ndimage

    height, width = frame.depth.shape
    with np.errstate(all="ignore"):
        rows, columns = frame.intrinsics.project(points)
    depth = points[..., 2]
    shown = (depth > 0) & (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    pixels = np.where(shown, rows, 0).astype(int), np.where(shown, columns, 0).astype(int)
    nearest = ndimage.minimum_filter(np.nan_to_num(frame.depth), 3)  # edges are not exact
    tolerance = TOLERANCE * depth
    agreeing = np.abs(frame.depth[pixels] - depth) < tolerance
    return shown & agreeing, shown & (nearest[pixels] > depth + tolerance)
