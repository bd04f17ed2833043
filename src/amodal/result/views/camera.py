"""What a sensor takes in from one position, and which way to turn it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from amodal.errors import InputError
from amodal.geometry.points import direction
from amodal.scan.options import parse_numbers

AIM_STEP = 0.4  # of the field of view, between the directions that are tried
FINEST_AIM = 12.0  # degrees
STEEPEST = 75.0  # degrees up or down


@dataclass(frozen=True)
class Camera:
    """A sensor that is held upright. The default sees all round, as a scanner on a tripod does.

    Under 180° across it is a pinhole camera, which may be tilted. A wider one spins, and is level.
    """

    fov: tuple[float, float] = (360.0, 180.0)
    """Degrees across, and from top to bottom."""
    range: tuple[float, float] = (0.0, 10.0)
    """The nearest and farthest distance that it measures, in metres."""
    heights: tuple[float, float] = (0.25, 2.0)
    """How low and how high it can be held, in metres above the floor."""
    clearance: float = 0.2
    """The room that it needs on every side, in metres."""

    def __post_init__(self) -> None:
        wanted = "fov must be two angles in degrees, up to 360 across and 180 from top to bottom"
        across, upright = parse_numbers(self.fov, 2, wanted).tolist()
        if not (0 < across <= 360 and 0 < upright <= 180):
            raise InputError(f"{wanted}, not {self.fov!r}")
        object.__setattr__(self, "fov", (across, upright))
        for name in ("range", "heights"):
            wanted = f"{name} must be the least and the most, in metres"
            low, high = parse_numbers(getattr(self, name), 2, wanted).tolist()
            if not 0 <= low <= high:
                raise InputError(f"{wanted}, not {getattr(self, name)!r}")
            object.__setattr__(self, name, (low, high))
        wanted = "clearance must be from 0 to 2 metres"
        (clearance,) = parse_numbers(self.clearance, 1, wanted).tolist()
        if not 0 <= clearance <= 2:
            raise InputError(f"{wanted}, not {self.clearance!r}")
        object.__setattr__(self, "clearance", clearance)

    @property
    def spins(self) -> bool:
        return self.fov[0] >= 180

    @property
    def all_round(self) -> bool:
        return self.fov[0] == 360

    @cached_property
    def aims(self) -> np.ndarray:
        """(a, 3) unit directions that are worth trying."""
        if self.all_round:
            return np.array([[1.0, 0, 0]])
        turn, tilt = np.maximum(AIM_STEP * np.array(self.fov), FINEST_AIM)
        tilts = 0 if self.spins else STEEPEST // tilt
        bearings = np.linspace(0, 2 * np.pi, int(np.ceil(360 / turn)), endpoint=False)
        bearing, rise = np.meshgrid(bearings, np.radians(tilt) * np.arange(-tilts, tilts + 1))
        return direction(bearing, rise).reshape(-1, 3)

    def covers(self, aims: np.ndarray, rays: np.ndarray) -> np.ndarray:
        """(a, r): which rays lie in the field of view, for each unit direction of the camera."""
        ahead, aside, down = axes(aims).astype(np.float32) @ rays.T
        across, upright = np.radians(self.fov) / 2
        if self.spins:
            within = np.arctan2(np.abs(aside), ahead) <= np.float32(across)
            return within & (
                np.arctan2(np.abs(down), np.hypot(ahead, aside)) <= np.float32(upright)
            )
        wide, tall = np.tan([across, upright]).tolist()
        return (np.abs(aside) <= wide * ahead) & (np.abs(down) <= tall * ahead)


def axes(aims: np.ndarray) -> np.ndarray:
    """(3, a, 3): ahead, right and down, for an upright camera along each unit direction."""
    bearing = np.arctan2(aims[:, 1], aims[:, 0])
    right = np.stack([np.sin(bearing), -np.cos(bearing), np.zeros(len(aims))], axis=1)
    return np.stack([aims, right, np.cross(aims, right)])
