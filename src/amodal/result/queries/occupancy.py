"""The one account of space that every query answers from. Points are levelled, and in metres.

Measured points come first, then the completions' surfaces, then rays, and last the method's
probabilities, where `enclosure` trusts them.
"""

import numpy as np
from scipy import ndimage

from amodal.result.omitted import slack
from amodal.result.queries import enclosure
from amodal.result.queries.measurements import Measurements
from amodal.result.queries.near_surface import SurfacePoints
from amodal.result.record import Record
from amodal.scan.options import in_any_box, in_box, parse_boxes, parse_region

LIKELY = 0.5
SHUT_IN = 0.55  # the least probability that a point enclosed by surface is within a solid
# Unseen space is free only when surface and solid together are less likely than this: within the
# scan's convex hull, and beyond it. A method that was told the rays has far less left to guess.
UNLIKELY, UNLIKELY_WITH_RAYS = (0.04, 0.01), (0.15, 0.03)
STATES = np.array(["surface", "free", "inside", "free", "unknown"])  # in the order they are tried


class Occupancy:
    """`reach` is the size of the gaps between the scan's points, and so between its rays."""

    def __init__(self, record: Record, reach: float) -> None:
        scan, volume, tolerance = record.scan, record.estimate.volume, record.run.tolerance
        self._record, self._volume = record, volume
        self.measured = Measurements(record, max(volume.spacing, reach))
        self._surfaces = SurfacePoints(record.completions, tolerance, record.estimate.cell)

        solid = enclosure.nodes_at(volume, self.measured.points, *self._surfaces.points)
        seen = self.measured.free_space.at_nodes(volume.origin, volume.spacing, solid.shape)
        # What rays went through, and no mesh has kept, is gone from the volume too.
        gone = seen & ~ndimage.maximum_filter(solid, 2 * int(tolerance / volume.spacing + 0.5) + 1)
        self.surface = self._zeroed(volume.surface, gone)
        self._inside = self._zeroed(volume.inside, gone)

        all_rays = scan.sensors is not None and bool(np.isfinite(scan.sensors).all())
        self._unlikely = UNLIKELY_WITH_RAYS if all_rays else UNLIKELY
        self._hull, beyond = enclosure.surrounded(scan, volume)
        opened, self._shut = enclosure.open_and_shut(solid, seen, volume, all_rays)
        self._judged = volume.known & (self._hull | beyond)
        self._open = self._judged & opened

    def probability(self, queries: np.ndarray) -> np.ndarray:
        return self._surface_at(queries)[0]

    def inside(self, queries: np.ndarray) -> np.ndarray:
        return self._volume.at(self._inside, queries) * ~self._seen_empty(queries)

    def solid(self, queries: np.ndarray) -> np.ndarray:
        """The probability of being inside, allowing for solids that the method left hollow."""
        shut = self._volume.at(self._shut, queries) & ~self._seen_empty(queries)
        return np.maximum(self.inside(queries), SHUT_IN * shut)

    def state(self, queries: np.ndarray) -> np.ndarray:
        (surface, drawn), inside = self._surface_at(queries), self.inside(queries)
        unlikely = np.where(self._volume.at(self._hull, queries), *self._unlikely)
        verdicts = [
            surface >= LIKELY,
            self._seen_empty(queries) & ~drawn,
            self._among(self._volume.known, queries) & (inside >= LIKELY),
            self._among(self._open, queries) & (surface + inside < unlikely) & ~drawn,
            np.ones(len(queries), bool),
        ]
        return STATES[np.argmax(verdicts, axis=0)]

    def unjudged(self, queries: np.ndarray) -> np.ndarray:
        """Which queries no ray crossed, and the method's probabilities cannot be trusted for."""
        unjudged = ~self._among(self._judged, queries)
        unjudged[unjudged] = ~self._seen_empty(queries[unjudged])
        return unjudged

    def _surface_at(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probability of surface, and whether any completion has some there."""
        drawn, confidence = self._surfaces.near(queries)
        tolerance = self._record.run.tolerance
        probabilities = [
            self._volume.at(self.surface, queries) * ~self._kept_out(queries),
            confidence,
            self.measured.probability_within(queries, tolerance - slack(tolerance)),
        ]
        elsewhere = ~self.measured.at_a_sensor(queries)
        return np.max(probabilities, axis=0).astype(np.float32) * elsewhere, drawn & elsewhere

    def _seen_empty(self, queries: np.ndarray) -> np.ndarray:
        seen = self.measured.free_space.contains(queries) | self.measured.at_a_sensor(queries)
        return seen | self._kept_out(queries)

    def _kept_out(self, queries: np.ndarray) -> np.ndarray:
        boxes = parse_boxes(self._record.run.keep_out)
        return in_any_box(self._record.scan.frame.to_scan(queries), boxes)

    def _among(self, nodes: np.ndarray, queries: np.ndarray) -> np.ndarray:
        found = self._volume.at(nodes, queries)
        if (box := parse_region(self._record.run.region)) is not None:
            # The method never saw the points beyond it, and takes that space to be empty.
            found &= in_box(self._record.scan.frame.to_scan(queries), box)
        return found

    @staticmethod
    def _zeroed(field: np.ndarray, gone: np.ndarray) -> np.ndarray:
        field = field.astype(np.float32)
        field[gone] = 0
        return field
