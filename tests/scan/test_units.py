import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from amodal.errors import InputError
from amodal.scan import Scan, Source, level

FOOT = 0.3048
MAP = np.array([420_000.0, 5_400_000.0, 200.0])


@pytest.mark.parametrize("axes", [[0, 1, 2], [1, 2, 0]])
@pytest.mark.parametrize("ceiling", [False, True])
def test_a_furnished_room_in_feet_is_refused_unless_its_units_are_known(room, ceiling, axes):
    points = room(ceiling=ceiling)[:, axes] / FOOT
    with pytest.raises(InputError, match="--units ft"):
        level(Scan(points))
    assert level(Scan(points), "ft").findings.extent[2] == pytest.approx(2.6, abs=0.05)
    assert level(Scan(points, source=Source(units=1.0))).findings.extent[2] > 8


@pytest.mark.parametrize("furnished", [False, True])
def test_a_hall_of_that_size_is_in_metres(box, furnished):
    rng = np.random.default_rng(0)
    parts = [box((0, 0, 0), (16, 12, 8.5), 40, rng)]
    if furnished:
        parts += [box((x, 3, 0), (x + 1, 6, 0.8), 40, rng, [(2, 0)]) for x in (2, 6, 11)]
    assert level(Scan(np.vstack(parts))).findings.extent[2] == pytest.approx(8.5, abs=0.05)


@pytest.mark.parametrize(
    ("length", "width", "height", "grade"),
    [(40, 35, 4, 0), (45, 15, 18, 0), (120, 20, 12, 0.06), (300, 25, 15, 0.03)],
)
@pytest.mark.parametrize("axes", [[0, 1, 2], [1, 2, 0]])
def test_a_sparse_map_of_a_street_is_in_metres(box, length, width, height, grade, axes):
    open_sides = [(0, 0), (0, 1), (2, 1)]
    points = box((0, 0, 0), (length, width, height), 4, np.random.default_rng(0), open_sides)
    points[:, 2] += grade * points[:, 0]
    found = level(Scan(points[:, axes])).findings
    assert found.up == tuple(np.eye(3)[2, axes])
    assert max(found.extent) == pytest.approx(length, rel=0.01)


@pytest.mark.parametrize("size", [(200, 160, 50), (110, 60, 40), (150, 120, 95)])
@pytest.mark.parametrize("unseen", [[], [(2, 0)]])
def test_furniture_in_centimetres_is_no_map(box, size, unseen):
    with pytest.raises(InputError, match="--units cm"):
        level(Scan(box((0, 0, 0), size, 1.1, np.random.default_rng(0), unseen)))


def test_a_small_part_in_millimetres_is_refused_but_a_coarse_mesh_of_a_hall_is_not(box):
    with pytest.raises(InputError, match="--units mm"):
        level(Scan(box((0, 0, 0), (18, 14, 12), 1, np.random.default_rng(0))))
    hall = trimesh.creation.box((11, 3, 3))
    assert level(Scan(hall.vertices, faces=hall.faces)).findings.extent[0] > 10.99


@pytest.mark.parametrize("northing", [1.2e6, 3e6, 5.4e6, 9e6])
@pytest.mark.parametrize("decimals", [2, 9])
def test_map_coordinates_that_were_32_bit_floats_are_refused(room, northing, decimals):
    points = Rotation.from_euler("z", 0.4).apply(room()) + np.array([420_000, northing, 200])
    with pytest.raises(InputError, match=r"y coordinates .* 32-bit floats .* precision"):
        level(Scan(points.astype(np.float32).astype(float).round(decimals)))


def test_sound_coordinates_far_from_the_origin_are_not(room):
    x, y = np.mgrid[:40:0.5, :40:0.5].reshape(2, -1)
    raster = np.column_stack([x, y, np.sin(x / 5) * np.cos(y / 7)])
    for points in ((room() + MAP).round(2), (room() + 30_000).astype(np.float32), raster + MAP):
        assert level(Scan(points)).findings.points_used > 0.9 * len(points)
