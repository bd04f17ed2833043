"""One completion as rigid bodies at rest: fixed surroundings, and free objects."""

from dataclasses import dataclass, field, replace

import numpy as np
import trimesh

from amodal._util.threads import in_parallel
from amodal.geometry.meshes.mesh import Mesh, cluster_vertices, decimate
from amodal.geometry.points import bounds_of
from amodal.result.exports.convex import clipped, hull_of
from amodal.result.exports.parts import heading_of, sheet_parts, solid_parts
from amodal.result.objects.facets import Facets
from amodal.result.objects.inventory import Inventory
from amodal.result.objects.planes import Plane
from amodal.result.objects.segmentation import FIXED
from amodal.result.support import Support
from amodal.result.surface import SEEN_COLOR
from amodal.scan import Frame

# Small things are about half as dense as water, and large ones are hollow.
DENSITY, AREAL_DENSITY = 500.0, 8.0  # kg/m³, kg/m²
FLOOR_THICKNESS = 0.2  # metres: more than a falling thing moves in a time step
GAP = 0.001  # metres between bodies that would otherwise start in contact
OBJECT_FACES, SURROUNDING_FACES = 5_000, 60_000  # to look at


@dataclass(frozen=True, eq=False)
class Box:
    """With a level top."""

    centre: np.ndarray
    size: np.ndarray
    yaw: float

    @classmethod
    def under(cls, points: np.ndarray, top: float, thickness: float) -> "Box":
        turn = heading_of(points)
        low, high = bounds_of(points @ turn)
        low[2], high[2] = top - thickness, top
        return cls(turn @ (low + high) / 2, high - low, float(np.arctan2(turn[1, 0], turn[0, 0])))


@dataclass(eq=False)
class Body:
    """Its shapes are about its position, along the world's axes. A fixed body has no mass."""

    name: str
    looks: Mesh
    color: np.ndarray  # RGB from 0 to 1
    parts: list[np.ndarray]
    boxes: list[Box] = field(default_factory=list)
    position: np.ndarray = field(default_factory=lambda: np.zeros(3))  # its centre of mass
    mass: float = 0.0
    inertia: np.ndarray = field(default_factory=lambda: np.zeros((3, 3)))


def bodies_of(inventory: Inventory, number: int, upright: Frame) -> list[Body]:
    """The surroundings, and then the objects in the order of `Result.objects`."""
    segmentation, solids = inventory.segmentation, inventory.solids(number)
    footings, cell, support = segmentation.footings, segmentation.best.cell, inventory.support
    carriers = {label: segmentation.carrier(label) for label in inventory.order}

    def free_body(label: int) -> Body:
        solid = solids[label]
        shape = trimesh.Trimesh(solid.vertices, solid.faces, process=False)
        mass = min(DENSITY * shape.volume, AREAL_DENSITY * shape.area)
        shelves = {footings[other].base for other in carriers if carriers[other] == label}
        return Body(
            f"object_{inventory.order.index(label)}",
            decimate(solid, OBJECT_FACES),
            _color(solid, support),
            solid_parts(solid, list(shelves)),
            position=shape.center_mass,
            mass=mass,
            inertia=shape.moment_inertia * mass / shape.volume,
        )

    facets, labels = inventory.labelled(number)
    planes = {footings[label].plane for label in carriers} - {segmentation.floor}
    fixed = _surroundings(facets, labels == FIXED, segmentation.floor, planes, support)
    bodies = dict(zip(inventory.order, in_parallel(free_body, inventory.order), strict=True))
    placed = [fixed]
    for label in sorted(bodies, key=lambda label: footings[label].base):
        body, footing = bodies[label], footings[label]
        if not (footing.plane.is_floor and footing.base == footing.plane.height):
            # A box is exactly level, and has no seams to rock on.
            pad = Box.under(solids[label].vertices, footing.base, cell)
            bodies.get(carriers[label], fixed).boxes.append(pad)
        for other in placed:
            _shave(body, other)
        placed.append(body)
    return [_in_frame(body, upright) for body in (fixed, *bodies.values())]


def _surroundings(
    facets: Facets, fixed: np.ndarray, floor: Plane | None, tables: set[Plane], support: Support
) -> Body:
    """The floor is one box under the whole scene, so nothing falls through what was not seen."""
    cell, boxes, rough = facets.cell, [], fixed.copy()
    looks = facets.part(np.flatnonzero(fixed))
    if floor is not None:
        boxes = [Box.under(facets.mesh.vertices, floor.height, FLOOR_THICKNESS)]
        heights = facets.centres[:, 2]
        rough &= heights > floor.height + floor.margin
        rough &= (heights > floor.top) | (floor.rise(facets.centres) > floor.margin)
    parts = []
    if rough.any():
        sheets = facets.part(np.flatnonzero(rough))
        if floor is not None:  # or a marble could roll under the walls
            low = sheets.vertices[:, 2] < floor.height + floor.margin
            sheets.vertices[low, 2] = floor.height
        for table in tables:
            sheets.vertices[table.holds(sheets.vertices), 2] = table.height
        parts = sheet_parts(sheets, cell)
    if len(looks.faces) > 10 * SURROUNDING_FACES:
        looks = cluster_vertices(looks, 3 * cell)
    return Body(
        "surroundings", decimate(looks, SURROUNDING_FACES), _color(looks, support), parts, boxes
    )


def _shave(body: Body, other: Body) -> None:
    """Shave parts that overlap, each pair at the face that costs least, or they would fly apart.

    The other body gives way if it lies under this one, whose base must stay level.
    """
    theirs = np.array([bounds_of(part) for part in other.parts]).reshape(-1, 2, 3)
    own: list[np.ndarray | None] = list(body.parts)
    others: list[np.ndarray | None] = list(other.parts)
    for row, (low, high) in enumerate(map(bounds_of, body.parts)):
        meeting = (theirs[:, 0] < high) & (theirs[:, 1] > low + 1e-6)
        for column in np.flatnonzero(meeting.all(axis=1)):
            if (a := own[row]) is None or (b := others[column]) is None:
                continue
            normals = np.vstack([hull_of(a).equations[:, :3], -hull_of(b).equations[:, :3]])
            ends, starts = (a @ normals.T).max(axis=0), (b @ normals.T).min(axis=0)
            least = (ends - starts).argmin()
            if ends[least] <= starts[least]:
                continue
            if normals[least, 2] < -0.5:
                others[column] = clipped(b, np.r_[-normals[least], ends[least] + GAP])
            else:
                own[row] = clipped(a, np.r_[normals[least], GAP - starts[least]])
    body.parts = [part for part in own if part is not None] or body.parts
    other.parts = [part for part in others if part is not None]


def _color(mesh: Mesh, support: Support) -> np.ndarray:
    rows = support.witnesses(mesh.vertices[:: 1 + len(mesh.vertices) // 2000])
    colors = support.colors[rows[rows >= 0]]
    return np.median(colors if len(colors) else [SEEN_COLOR], axis=0) / 255


def _in_frame(body: Body, upright: Frame) -> Body:
    position = upright.to_scan(body.position) if body.mass else np.zeros(3)
    turn = upright.rotation.T

    def moved(points: np.ndarray) -> np.ndarray:
        return upright.to_scan(points) - position

    yaw = np.arctan2(turn[1, 0], turn[0, 0])
    return replace(
        body,
        looks=replace(body.looks, vertices=moved(body.looks.vertices)),
        parts=list(map(moved, body.parts)),
        boxes=[Box(moved(box.centre), box.size, box.yaw + yaw) for box in body.boxes],
        position=position,
        inertia=turn @ body.inertia @ turn.T,
    )
