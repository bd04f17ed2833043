"""Scenes with no room around them: table tops and streets."""

import math
from dataclasses import replace

import numpy as np

from amodal.geometry.points import direction
from amodal.scenes.choices import any_key, log_uniform
from amodal.scenes.furniture import kit
from amodal.scenes.library import Asset, stand
from amodal.scenes.motion import motion, tilt
from amodal.scenes.pieces import DENSITY, sample_surface, triangles_of
from amodal.scenes.rooms.floor_plans import box_room
from amodal.scenes.rooms.furnishing import Pick
from amodal.scenes.rooms.room import Footprint, Room
from amodal.scenes.rooms.things import scatter_on_floor
from amodal.scenes.scanning import surveys
from amodal.scenes.scanning.depth_camera import DepthSensor
from amodal.scenes.scanning.scanners import merge_returns, range_find, sweep_rays
from amodal.scenes.scene import Draft
from amodal.scenes.space import EVERYWHERE

STREET_SHARES = {"vehicle": 3, "plant": 4, "building": 3, "figure": 1.5, "floor": 2}
ABOVE_GROUND = replace(EVERYWHERE, bottom=0)


def tabletop(pick: Pick, rng: np.random.Generator) -> Draft | None:
    """A few small things on a table, in one depth frame or several."""
    scale = log_uniform(0.12, 0.4, rng)
    side = scale * rng.uniform(1.6, 2.8)
    table = Room(math.inf, box_room(side, side, 1).floors, walls=[])
    for _ in range(rng.integers(2, 9)):
        asset = pick("tabletop")
        if rng.random() < 0.3:
            asset = _container(rng)
        elif rng.random() < 0.25:  # laid on its side
            asset = stand(asset.piece.moved(tilt(np.pi / 2, 0)), asset.category, asset.generated)
        own = asset.size.max() * rng.uniform(0.8, 1.2)
        length = np.clip(own, 0.3 * scale, rng.uniform(1.1, 1.7) * scale)
        scatter_on_floor(table, asset.scaled(length / asset.size.max(), scale), rng)
    if not table.furniture:
        return None
    # Half of the tables end within the picture.
    ends, centre = rng.random() < 0.5, np.array([side / 2, side / 2, 0])
    width, depth = side + scale * (rng.uniform(0.7, 1.8, 2) if ends else np.array([3, 3]))
    board = kit.box(width, depth, -rng.uniform(0.015, 0.04), 0, *centre[:2])
    top = sample_surface(
        board if ends else board[(board[..., 2] == 0).all(1)], rng, DENSITY / scale**2
    )
    triangles = triangles_of(*table.furniture, top)
    camera, scans = DepthSensor.draw(rng), []
    for _ in range(1 if rng.random() < 0.7 else rng.integers(2, 4)):
        distance = max(scale * rng.uniform(3, 5.5), 0.5)
        bearing, slope = rng.uniform(0, 2 * np.pi), rng.uniform(0.3, 1.1)
        eye = centre + distance * direction(bearing, slope)
        pitch = scale * log_uniform(0.011, 0.025, rng) / distance
        rows = min(int((side + 2 * scale) / distance / pitch), 260)
        scans.append(camera.shoot(triangles, eye, centre, (rows * 3 // 4, rows), pitch, rng))
    scan = merge_returns(scans)
    if not ends:
        scan = scan.where(np.abs(scan.points - centre)[:, :2].max(1) < side / 2 + 0.6 * scale)
    return Draft(table.furniture, [top], scan, (EVERYWHERE if ends else ABOVE_GROUND,), scale)


def _container(rng: np.random.Generator) -> Asset:
    """A carton, tin, bottle or fruit, which most of what stands on real tables is."""
    width, depth, height = (log_uniform(0.03, 0.24, rng) for _ in range(3))
    if (shape := rng.random()) < 0.4:
        soup = kit.cushion(width, depth, 0, height, log_uniform(0.002, 0.015, rng))
    else:
        radius, neck = rng.uniform(0.025, 0.055), rng.uniform(0.25, 1.2)
        profile = [(radius, 0), (radius, 0.7 * height), (neck * radius, 0.85 * height)]
        profile.append((neck * radius, height))
        if shape > 0.8:
            profile = (kit.circle(20)[np.r_[15:20, :5]] * (radius, 0.9 * radius)).tolist()
        soup = kit.lathe(profile, 20) * (1, rng.uniform(0.5, 1) if rng.random() < 0.4 else 1, 1)
    longest = np.ptp(soup.reshape(-1, 3), axis=0).max()
    return stand(
        sample_surface(soup, rng, DENSITY * (1.7 / longest) ** 2), "tabletop", generated=True
    )


def street(pick: Pick, rng: np.random.Generator) -> Draft | None:
    """Vehicles, plants, people and mounds on open ground, perhaps before houses."""
    scale = log_uniform(1, 4, rng)
    side, density = 3.5 * scale, DENSITY / scale**2
    ground = Room(3.0, box_room(side, side, 1).floors, walls=[])
    shell, prisms = [], [ABOVE_GROUND]
    for along in (0.25 * side, 0.75 * side) if rng.random() < 0.5 else ():
        house = Footprint(along, side + scale * rng.uniform(0.2, 0.5), side / 2, scale)
        prisms.append(house.prism(0, rng.uniform(2.5, max(3, 3 * scale)), solid=True))
        ground.add_box(prisms[-1], without=("bottom",))
        ground.taken.append(house)
    if rng.random() < 0.3:
        scatter_on_floor(ground, _mound(scale, rng), rng)
    for _ in range(rng.integers(3, 9)):
        asset = pick(any_key(STREET_SHARES, rng))
        own = asset.size.max()
        length = np.clip(own, 0.4 * scale, min(max(own / scale, 1.7), 2.8) * scale)
        scatter_on_floor(ground, asset.scaled(length / own, scale), rng)
    if not ground.furniture:
        return None
    eyes = [
        surveys.any_viewpoint(ground, rng.uniform(1.2, 2.4), rng) for _ in range(rng.integers(1, 5))
    ]
    ground.floors = [Footprint(side / 2, side / 2, 1.7 * side, 1.7 * side).prism(0, 0).corners]
    shell.append(sample_surface(ground.shell(), rng, density))
    triangles = triangles_of(*ground.furniture, *shell)
    field = math.radians(rng.uniform(-70, -30)), math.radians(rng.uniform(10, 60))
    lines, noise = None if rng.random() < 0.5 else log_uniform(1, 6, rng), rng.uniform(0.005, 0.03)
    rays = (sweep_rays(int(rng.integers(15_000, 50_000)), field, lines, rng) for _ in eyes)
    scan = merge_returns(
        [range_find(triangles, *sweep, noise, rng) for sweep in zip(eyes, rays, strict=True)]
    )
    # The scan must stop short of the ground's boundary, which would be learned as a real edge.
    scan = scan.where(np.abs(scan.points[:, :2] - side / 2).max(1) < 0.62 * side)
    return Draft(ground.furniture, shell, scan, tuple(prisms), scale)


def _mound(scale: float, rng: np.random.Generator) -> Asset:
    """Rough terrain: a heap of earth or a rock, up to 2.5 times `scale` across."""
    angles = np.linspace(0, np.pi / 2, 10)
    soup = kit.loft(kit.circle(28), np.c_[np.cos(angles), np.sin(angles)], capped=False)
    waves = rng.normal(size=(3, 12)) * np.geomspace(1, 7, 12)
    bumps = np.sin(soup @ waves + rng.uniform(0, 7, 12)) / np.geomspace(1, 7, 12)
    soup = soup * (1 + 0.12 * bumps.sum(-1, keepdims=True)) * rng.uniform((0.5, 0.5, 0.15), 1)
    piece = sample_surface(soup, rng).moved(motion(scale=scale))
    return stand(piece, "other", generated=True)
