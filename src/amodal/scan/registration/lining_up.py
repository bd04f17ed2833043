"""Several scans of one place: refuse those that are not in one frame, or bring them into one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from amodal.errors import InputError
from amodal.scan.fusion.range_image import RangeImage
from amodal.scan.fusion.ray_votes import count_votes, images_of
from amodal.scan.merging import Sources
from amodal.scan.registration.icp import matches, refined
from amodal.scan.registration.pair_features import rough_poses
from amodal.scan.registration.sketch import MOST_READ, Sketch, moved, spacing_for, thinned
from amodal.scan.sampling import sample_faces
from amodal.scan.scan import Scan, select

FEWEST_POINTS = 500  # a smaller scan is not judged
SKETCH, FINE_SKETCH, PROBES = 4000, 40_000, 500  # points
TRIED = 10  # distinct rough poses that are refined
VIEWS = 8  # of one scan, that vote
# Shares of a scan's surface.
SHARED = 0.25  # that must lie within the others' hull, for them to be judged by shape
FITS = 0.3  # of that part, which lies on the others' surface, in the worst direction
LEAST_OVERLAP = 0.15
CONFLICT = 0.3  # of the part that the others' rays judge, which they went through
CONFLICT_COST = 5  # in matching points


def lined_up(scans: Iterable[Scan], align: bool) -> Iterator[Scan]:
    """Each scan once it is known to fit those before it; with `align`, moved so that it does."""
    earlier: ScanSummary | None = None
    names: list[str] = []
    sources = Sources()
    for scan in scans:
        sources.add(scan.source)  # other units are a better reason to refuse
        own = ScanSummary.of(scan)
        if earlier is not None:
            pair, others = (
                Pair(earlier, own),
                names[0] if len(names) == 1 else "the scans before it",
            )
            if align:
                pose = pair.aligned(f"{scan.source.name}: it could not be aligned with {others}")
                note = f"{scan.source.name} was {_motion(pose, own)} to line up."
                scan, own = _moved_scan(scan, pose, note), own.moved(pose)
            else:
                pair.check(f"{scan.source.name} does not line up with {others}")
        earlier = own if earlier is None else earlier.joined(own)
        names.append(scan.source.name)
        yield scan


@dataclass(frozen=True, eq=False)
class ScanSummary:
    """What is kept of scans to compare others with."""

    points: np.ndarray
    images: tuple[RangeImage, ...]

    @classmethod
    def of(cls, scan: Scan) -> "ScanSummary":
        if scan.faces is not None:
            scan = sample_faces(scan, scan.source.units or 1.0, most=MOST_READ)
        rows = np.random.default_rng(0).permutation(len(scan.points))[:MOST_READ]
        points, sensors = scan.points[rows], select(scan.sensors, rows)
        if sensors is None or scan.source.fused:
            return cls(points, ())
        side = spacing_for(points, SKETCH)
        images = list(images_of(points, np.broadcast_to(sensors, points.shape), side))
        return cls(points, tuple(images[:: len(images) // VIEWS + 1]))

    def moved(self, pose: np.ndarray) -> "ScanSummary":
        images = (
            replace(image, sensor=moved(image.sensor, pose), axes=image.axes @ pose[:3, :3].T)
            for image in self.images
        )
        return ScanSummary(moved(self.points, pose), tuple(images))

    def joined(self, other: "ScanSummary") -> "ScanSummary":
        points = np.vstack([self.points, other.points])
        if len(points) > 4 * MOST_READ:
            points = thinned(points, spacing_for(points, 2 * MOST_READ))
        return ScanSummary(points, (*self.images, *other.images)[-4 * VIEWS :])


class Pair:
    """A scan and those before it. Poses lead from its frame to theirs."""

    def __init__(self, earlier: ScanSummary, own: ScanSummary) -> None:
        self.earlier, self.own = earlier, own
        self.is_judged = min(len(earlier.points), len(own.points)) >= FEWEST_POINTS
        spacing = spacing_for(own.points, SKETCH)
        self.spacing = max(spacing, spacing_for(earlier.points, 4 * SKETCH))

    def check(self, failure: str) -> None:
        """Scans that hardly overlap may well share a frame, so only a contradiction refuses."""
        if not self.is_judged:
            return
        fit, (ayes, noes) = self._fit(np.eye(4)), self._votes(np.eye(4))
        if FITS <= fit < np.inf:
            return
        if noes > max(CONFLICT * (ayes + noes), LEAST_OVERLAP / 2):
            share = noes / (ayes + noes)
            cause = f"where they overlap, {share:.0%} of the points lie in space that rays crossed"
        elif fit < FITS / 2 and self._is_better(pose := self._best(), fit):
            cause = f"their surfaces meet only once it is {_motion(pose, self.own)}"
        else:
            return
        raise InputError(f"{failure}: {cause}. Add --align to register them, or check their poses")

    def aligned(self, failure: str) -> np.ndarray:
        if not self.is_judged:
            raise InputError(f"{failure}: each needs {FEWEST_POINTS} points")
        pose = self._best()
        spacing = max(spacing_for(self.own.points, FINE_SKETCH), self.spacing / 4)
        target, source = (Sketch.of(each.points, spacing) for each in (self.earlier, self.own))
        pose = refined(target, source.some(FINE_SKETCH // 4), pose, np.geomspace(3, 0.5, 12))
        ayes, noes = self._votes(pose)
        if self._overlap(pose) < LEAST_OVERLAP or noes > CONFLICT * (ayes + noes):
            raise InputError(
                f"{failure}: too little of their surface matches. Each scan must overlap one that "
                "is named before it"
            )
        return pose

    @cached_property
    def _target(self) -> Sketch:
        return Sketch.of(self.earlier.points, self.spacing)

    @cached_property
    def _source(self) -> Sketch:
        return Sketch.of(self.own.points, self.spacing)

    def _best(self) -> np.ndarray:
        """The pose as given keeps its place, refined, unless another is clearly better."""
        target, probes = self._target, self._source.some(PROBES)
        rough = list(rough_poses(target, self._source))
        scores = [_grip(probes.normals[matches(target, probes.moved(pose), 3)]) for pose in rough]
        tried = [np.eye(4)]
        for pose in (rough[at] for at in np.argsort(scores)[::-1]):
            gaps = (moved(probes.points, pose) - moved(probes.points, other) for other in tried)
            if len(tried) <= TRIED and all(np.abs(gap).max() > 6 * self.spacing for gap in gaps):
                tried.append(pose)
        probes = self._source.some(2 * PROBES)
        poses = [refined(target, probes, pose, np.geomspace(5, 1, 10)) for pose in tried]
        merits = np.array([self._merit(pose) for pose in poses])
        merits[0] += 0.1 * abs(merits[0])
        return poses[merits.argmax()]

    def _merit(self, pose: np.ndarray) -> float:
        source = self._source.moved(pose)
        grip = _grip(source.normals[matches(self._target, source)]) / len(source.points)
        return grip * (1 - CONFLICT_COST * self._votes(pose)[1])

    def _is_better(self, pose: np.ndarray, fit: float) -> bool:
        is_firm = max(FITS, 4 * fit) < self._fit(pose) < np.inf
        return is_firm and self._overlap(pose) > 2 * LEAST_OVERLAP

    def _overlap(self, pose: np.ndarray) -> float:
        """Of the smaller."""
        fewer = min(len(self._source.points), len(self._target.points))
        return float(matches(self._target, self._source.moved(pose)).sum() / fewer)

    def _fit(self, pose: np.ndarray) -> float:
        """How much of the surface within the others' hull lies on theirs, in the worst direction.

        Floors still match when walls are metres off. Infinite if too little is within the hull.
        """
        source, planes = self._source.moved(pose), self._hull
        inside = (source.points @ planes[:, :3].T + planes[:, 3] < self.spacing).all(axis=1)
        if inside.sum() < SHARED * min(len(inside), len(self._target.points)):
            return np.inf
        every, met = source.normals[inside], source.normals[inside & matches(self._target, source)]
        unknown = 0.01 * len(every) * np.eye(3)  # a direction that nothing faces fits by half
        return float(linalg.eigvalsh(met.T @ met + unknown, every.T @ every + 2 * unknown)[0])

    @cached_property
    def _hull(self) -> np.ndarray:
        """Of the points that have neighbours, since one stray would stretch it."""
        target = self._target
        gaps = target.tree.query(target.points, [4])[0][:, 0]
        points = target.points[gaps <= max(2 * self.spacing, np.median(gaps))]
        if len(points) < 4:
            return np.array([[0, 0, 0, np.inf]])
        planes = ConvexHull(points - points[0], qhull_options="QJ").equations
        return planes - np.outer(planes[:, :3] @ points[0], [0, 0, 0, 1])

    def _votes(self, pose: np.ndarray) -> tuple[float, float]:
        """The shares of each one's surface that the other's rays support, and contradict."""
        tallies = []
        for sketch, move, images in (
            (self._source, pose, self.earlier.images),
            (self._target, np.linalg.inv(pose), self.own.images),
        ):
            if images:
                votes = count_votes(moved(sketch.points, move), enumerate(images), self.spacing)
                supported = votes.ayes > 0
                tallies.append([supported.mean(), (~supported & (votes.noes > 0)).mean()])
        ayes, noes = np.mean(tallies or [[0, 0]], axis=0)
        return float(ayes), float(noes)


def _grip(normals: np.ndarray) -> float:
    """How firmly matching points hold a pose: their number, if they face all ways alike."""
    moments = normals.T @ normals + (0.01 * len(normals) + 1) * np.eye(3)
    return float(3 * np.cbrt(np.linalg.det(moments)))


def _motion(pose: np.ndarray, outline: ScanSummary) -> str:
    middle = np.median(outline.points, axis=0)
    degrees = np.degrees(Rotation.from_matrix(pose[:3, :3]).magnitude())
    distance = np.linalg.norm(moved(middle, pose) - middle)
    return f"turned by {degrees:.1f}° and moved by {distance:.3g} units"


def _moved_scan(scan: Scan, pose: np.ndarray, note: str) -> Scan:
    return replace(
        scan,
        points=moved(scan.points, pose),
        normals=None if scan.normals is None else scan.normals @ pose[:3, :3].T,
        sensors=None if scan.sensors is None else moved(scan.sensors, pose),
        source=scan.source.noting(note),
    )
