import numpy as np
import pytest
import yaml
from PIL import Image

import amodal


def centres(grid):
    return grid.origin + grid.cell * np.moveaxis(np.indices(grid.state.shape), 0, -1)


def test_it_agrees_with_the_queries(ball):
    result = ball(offset=(300, -200, 50), scale=0.001, up="-y", sensor=(1200, -200, 50))
    grid = result.grid(0.05)
    at = centres(grid)
    assert grid.cell == pytest.approx(50)
    assert (grid.state == result.state(at)).mean() > 0.998
    assert grid.probability == pytest.approx(result.probability(at), abs=1e-6)
    assert np.abs(grid.distance) == pytest.approx(result.distance(at).best, rel=1e-5)
    truth = np.linalg.norm(at - (300, -200, 50), axis=-1) - 500
    free = result.state(at) == "free"  # this scan's rays cut through the ball's rim
    assert (grid.distance[free] > 0).all()
    assert grid.distance[~free] == pytest.approx(truth[~free], abs=8)
    assert set(np.unique(grid.state)) == {"free", "surface", "inside", "unknown"}


@pytest.mark.parametrize("cell", [0.13, 0.31, 0.77, 2.0, 50.0])
def test_no_cell_with_surface_in_it_is_free(known_room, cell):
    result = known_room()
    grid, record = result.grid(cell), result.record
    for points in (record.scan.points, record.estimate.best.vertices):
        cells = np.rint((record.scan.frame.to_scan(points) - grid.origin) / grid.cell).astype(int)
        assert cells.min() >= 0 and "free" not in grid.state[tuple(cells.T)]
    assert cell > 0.5 or (grid.state == "free").sum() * cell**3 > 5


@pytest.mark.parametrize("cell", [0, -1, np.nan, np.inf, "5cm", None, 0.0005])
def test_a_bad_cell_is_refused(ball, cell):
    with pytest.raises(amodal.InputError, match="cell"):
        ball().grid(cell)


def test_an_upright_scan_in_metres_keeps_its_frame(ball, tmp_path):
    result = ball(offset=(3, 4, 5))
    result.export(tmp_path / "grid.NPZ", cell=0.1)
    with np.load(tmp_path / "grid.NPZ") as file:
        assert file["from_scan"] == pytest.approx(np.eye(4))
        grid = result.grid(0.1)
        assert np.array_equal(file["state"], grid.state)
        for name in ("origin", "cell", "probability", "distance"):
            assert file[name] == pytest.approx(getattr(grid, name), abs=1e-6)


@pytest.mark.parametrize("up", ["+z", "-z", "+y", "-x", (0.1, -0.8, -0.5)])
@pytest.mark.parametrize("offset", [(100, 200, 300), (5e7, 4e8, 0)])
def test_any_other_is_turned_upright_and_into_metres(ball, tmp_path, up, offset):
    result = ball(offset=offset, scale=0.01, up=up, samples=0)
    result.export(tmp_path / "grid.npz", cell=0.2)
    with np.load(tmp_path / "grid.npz") as file:
        grid = type("Grid", (), dict(file))
    assert 100 * grid.from_scan[:3, :3] @ result.record.scan.findings.up == pytest.approx([0, 0, 1])
    assert np.linalg.det(100 * grid.from_scan[:3, :3]) == pytest.approx(1)
    middle = (grid.from_scan @ [*offset, 1])[:3]
    assert np.abs(middle).max() < 5
    truth = np.linalg.norm(centres(grid) - middle, axis=-1) - 0.5
    assert grid.distance == pytest.approx(truth, abs=0.008)


def read_map(path, frame):
    """As the map server does, to give the occupancy at levelled points."""
    fields = yaml.safe_load(path.read_text("utf-8"))
    assert fields["mode"] == "trinary" and fields["negate"] == 0 and fields["origin"][2] == 0
    darkness = 1 - np.array(Image.open(path.parent / fields["image"]))[::-1] / 255
    sorts = [darkness > fields["occupied_thresh"], darkness < fields["free_thresh"]]
    occupancy, matrix = np.select(sorts, [100, 0], -1), np.array(fields["from_scan"])

    def at(x, y):
        place = (matrix @ [*frame.to_scan([x, y, 0]), 1])[:2] - fields["origin"][:2]
        column, row = (place // fields["resolution"]).astype(int)
        return occupancy[row, column]

    return at


def test_a_map_shows_what_is_in_a_robots_way(study, tmp_path):
    study.result.export(tmp_path / "a: #b.yaml")
    at = read_map(tmp_path / "a: #b.yaml", study.frame)
    assert at(1.7, 1.4) == at(1.7, 0.4) == 0
    assert at(0, 1) == at(2.2, 0.7) == at(1.2, 1) == at(0.8, 2.2) == 100
    assert at(-0.1, 1) == -1  # behind the wall
    assert at(2.2, 1.02) != 100  # where only the sample has crate

    study.result.export(tmp_path / "low.yaml", sample=0, height=0.6)
    at = read_map(tmp_path / "low.yaml", study.frame)
    assert at(0.95, 0.85) == at(0.8, 2.2) == 0  # under the table and the cupboard
    assert at(2.2, 1.02) == 100
