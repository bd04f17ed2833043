"""How likely each up direction is before a scan's shape is looked at."""

from dataclasses import dataclass

import numpy as np

from amodal.scan.scan import Y_UP, Z_UP, Source

# Where a camera looks and where its picture's top is: OpenCV's, OpenGL's, and two with Z up.
CAMERAS = (((0, 0, 1), (0, -1, 0)), ((0, 0, -1), (0, 1, 0)), ((1, 0, 0), Z_UP), ((0, 1, 0), Z_UP))
USUAL_PITCH, PITCH_SPREAD, ROLL_SPREAD = 20.0, 22.0, 12.0  # degrees; cameras look down a little
NEAR, TILTED = np.cos(np.radians([3, 10]))
# Log odds that a scan's shape must give before its format's usual up is left.
OTHER_AXIS, UNUSUAL, RARE = 2.3, 5.0, 7.0


@dataclass(frozen=True)
class Prior:
    up: np.ndarray  # the format's convention, or the top of a camera's picture
    forward: np.ndarray | None = None  # for a camera

    @property
    def axes(self) -> list[np.ndarray]:
        """The format's usual up, then the others that software commonly writes."""
        return [self.up, *(axis for axis in np.array([Z_UP, Y_UP]) if axis @ self.up < NEAR)]

    def cost(self, up: np.ndarray) -> float:
        """Minus the log odds of a direction against the likeliest one."""
        return self._world_cost(up) if self.forward is None else self._camera_cost(up, self.forward)

    def _world_cost(self, up: np.ndarray) -> float:
        agreement = up @ self.up
        if agreement > NEAR:
            return 0.0
        if any(up @ axis > NEAR for axis in self.axes):
            return OTHER_AXIS
        if up[1] < -NEAR < agreement or agreement > TILTED:
            return UNUSUAL  # a level camera's frame, or a scanner that was not quite level
        # A plane that is exactly upright or upside down is no coincidence: a wall or a ceiling.
        return RARE if abs(agreement) < np.sqrt(1 - NEAR**2) or agreement < -NEAR else UNUSUAL

    def _camera_cost(self, up: np.ndarray, forward: np.ndarray) -> float:
        pitch = np.degrees(np.arcsin(np.clip(-up @ forward, -1, 1)))
        roll = np.degrees(np.arctan2(abs(up @ np.cross(self.up, forward)), up @ self.up))
        roll *= np.cos(np.radians(pitch))  # looking straight down, a camera has no roll
        most = 4.0 if roll < 110 else 8.0  # phones lie sideways
        rolled = min((roll / ROLL_SPREAD) ** 2 / 2, most)
        return float(((pitch - USUAL_PITCH) / PITCH_SPREAD) ** 2 / 2 + rolled)


def find_prior(source: Source, points: np.ndarray, rows: np.ndarray) -> Prior:
    """`points[rows]` are in the scan's own frame, where a camera would stand at the origin."""
    if source.up is not None:
        return Prior(
            np.array(source.up), None if source.forward is None else np.array(source.forward)
        )
    sample = points[rows[:: len(rows) // 5000 + 1]]
    for forward, up in np.array(CAMERAS, float):
        if _is_depth_image(sample @ np.array([np.cross(up, forward), up, forward]).T):
            return Prior(up, forward)
    return Prior(np.array(Z_UP))


def _is_depth_image(points: np.ndarray) -> bool:
    """Whether the points fill a camera's view along +Z with one depth for each direction."""
    points = points[points.any(axis=1)]  # some cameras write zeros for no reading
    depths = points[:, 2]
    if len(points) < 500 or depths.min() <= 0:
        return False
    slopes = points[:, :2] / depths[:, None]
    low, high = slopes.min(axis=0), slopes.max(axis=0)
    narrowest, widest = min(*-low, *high), max(*-low, *high)
    distance = np.median(depths)
    # A table top over the origin is a level plane, which a camera would face only by chance.
    if narrowest < 0.1 or widest > 2 or np.median(np.abs(depths - distance)) < 0.02 * distance:
        return False
    if all(_on_pixels(along) for along in slopes.T):
        return True
    side = int(np.sqrt(len(points) / 4))
    pixels = ((slopes - low) / (high - low) * (side - 1e-6)).astype(int) @ (side, 1)
    nearest = np.full(side**2, np.inf)
    np.minimum.at(nearest, pixels, depths)
    filled, hidden = np.isfinite(nearest).mean(), np.mean(depths > 1.15 * nearest[pixels])
    return bool(distance > 1 and narrowest > 0.3 and filled > 0.6 and hidden < 0.12)


def _on_pixels(slopes: np.ndarray) -> bool:
    """Whether values repeat at even steps. A symmetric model repeats them too, but unevenly."""
    gaps = np.diff(np.sort(slopes))
    steps = gaps[gaps > 2e-6]
    usual = np.quantile(steps, 0.25)
    return bool(len(steps) < 0.7 * len(gaps) and np.mean(np.abs(steps / usual - 1) < 0.02) > 0.4)
