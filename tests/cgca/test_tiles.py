"""Tiles that are halved for lack of memory, and meshes that are cut up and joined."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

import amodal
from amodal.cgca.model_file import shipped_model
from amodal.cgca.tiling import planning, runner, sampling
from amodal.cgca.tiling.seams import cut, weld
from amodal.cgca.tiling.tiles import Tile, cover, cover_tightly
from amodal.geometry.meshes.mesh import Mesh


def complete(**options):
    """A floor and a low wall, 7 m long: 152 voxels, with the margin."""
    rng = np.random.default_rng(0)
    points = [rng.uniform(0, far, (3000, 3)) for far in ([7, 0.6, 0.003], [7, 0.003, 0.5])]
    return amodal.complete(np.vstack(points), samples=1, units="m", up="+z", simplify=0, **options)


def run_out_above(monkeypatch, longest):
    """Returns the lengths that each stage has tried."""
    tried = {"plan": [], "sample": []}

    def limited(stage, function, length_of):
        def attempt(*arguments):
            tried[stage].append(length_of(*arguments))
            if tried[stage][-1] > longest.get(stage, np.inf):
                raise torch.OutOfMemoryError("CUDA out of memory")
            return function(*arguments)

        return attempt

    plan = limited("plan", planning.CoarseChain, lambda _, __, empty, *___: max(empty.shape))
    grow = limited("sample", sampling._grow, lambda predictor, *_: max(predictor.plan.shape))
    monkeypatch.setattr(planning, "CoarseChain", plan)
    monkeypatch.setattr(sampling, "_grow", grow)
    return tried


@pytest.mark.parametrize(
    ("stage", "longest", "metres"),
    [("sample", 96, 0.002), ("plan", 120, 0.05)],  # a planner sees farther than any halo
)
def test_out_of_memory_means_smaller_tiles(monkeypatch, stage, longest, metres):
    monkeypatch.setattr(planning, "_BUDGET", 0)
    whole, shares = complete(), []
    tried = run_out_above(monkeypatch, {stage: longest})
    halved = complete(keep_steps=True, progress=lambda *told: shares.append(told))
    assert tried[stage][0] > longest >= tried[stage][-1]
    assert shares == sorted(shares) and shares[-1] == ("Sampling", 1)
    for one, two in zip((whole.best, *whole.samples), (halved.best, *halved.samples), strict=True):
        assert np.quantile(KDTree(one.vertices).query(two.vertices)[0], 0.99) < metres
        # How far a floor runs on, and where a free wall has two sides, depend on the view.
        area = one.to_trimesh().area
        assert two.to_trimesh().area == pytest.approx(area, rel=2 * metres + 0.003)
    positions = whole.best.vertices
    assert np.abs(whole.probability(positions) - halved.probability(positions)).mean() < max(
        metres, 0.01
    )
    last = halved.record.estimate.steps[0][-1]
    assert len(np.unique(last, axis=0)) == len(last) > 1000


def test_a_device_that_fits_no_tile_is_soon_given_up(monkeypatch):
    tried = run_out_above(monkeypatch, {"plan": 0})
    with pytest.raises(MemoryError, match="smallest tile"):
        complete()
    assert len(tried["plan"]) < 8


@given(st.tuples(*[st.integers(1, 11)] * 3), st.sampled_from([4, 8, 16]))
def test_halves_share_out_the_core_and_read_no_more_than_their_tile(sides, stride):
    wanted = np.ones([stride * side for side in sides], bool)
    for tile in cover(wanted, 128, stride):
        answered = np.zeros(wanted.shape, np.int8)
        for half in tile.halves(stride, 48) or [tile]:
            answered[half.core] += 1
            for core, whole, outer in zip(half.core, half.whole, tile.whole, strict=True):
                assert outer.start <= whole.start <= core.start < core.stop <= whole.stop
                assert whole.stop <= outer.stop and whole.start % stride == whole.stop % stride == 0
        assert (answered[tile.core] == 1).all() and answered.sum() == answered[tile.core].size


@pytest.mark.parametrize("shape", [(288, 288, 288), (720, 592, 64), (400, 280, 640)])
def test_tiles_cover_all_once_and_are_no_larger_for_a_tall_scan(shape):
    tiles = list(cover(np.broadcast_to(True, shape), 288, 8))
    cores, wholes = (
        [np.prod([side.stop - side.start for side in box]) for box in boxes]
        for boxes in zip(*((tile.core, tile.whole) for tile in tiles), strict=True)
    )
    assert sum(cores) == np.prod(shape)
    assert 288**2 * 30 < max(wholes) < 288**2 * 90


@pytest.mark.parametrize("seed", range(3))
def test_tight_tiles_cover_a_thin_mask_once_and_read_little_else(seed):
    wanted, (x, y, z) = np.zeros((160,) * 3, bool), np.random.default_rng(seed).integers(0, 150, 3)
    wanted[:, y : y + 9, z] = wanted[x, :, z : z + 9] = wanted[x : x + 9, y, :] = True
    answered, read = np.zeros(wanted.shape, np.int8), 0
    for tile in cover_tightly(wanted, 8):
        answered[tile.core] += 1
        read += answered[tile.whole].size
    assert answered.max() == 1 and answered[wanted].all()
    assert read < 0.2 * wanted.size


def test_a_closed_mesh_cut_among_tiles_is_joined_closed():
    ball = trimesh.creation.icosphere(5, 28)
    vertices, rng = ball.vertices + 32, np.random.default_rng(0)
    tiles, parts = list(cover(np.ones((64, 64, 64), bool), 63, 8)), []
    for tile in tiles:  # each has its own rounding
        own = (vertices + rng.normal(0, 1e-5, vertices.shape)).astype(np.float32)
        part = cut(Mesh(own, ball.faces.astype(np.int32), own[:, 0].copy()), tile)
        parts.append(sampling.Part(part, [], waits=True).mesh())
    joined = weld(parts, tiles)
    assert len(tiles) > 8 and not all(len(part.faces) for part in parts)
    mesh = trimesh.Trimesh(joined.vertices, joined.faces, process=False)
    assert mesh.is_volume and mesh.vertices.shape == vertices.shape
    np.testing.assert_array_equal(joined.confidence, joined.vertices[:, 0])


def test_tiles_in_several_threads_leave_torchs_threads_as_they_were():
    tile, seen = Tile((slice(0, 8),) * 3, (slice(0, 8),) * 3), []

    def work(model, tile):
        seen.append(torch.get_num_threads())
        with sampling._side_by_side(2) as each:
            list(each(lambda _: torch.ones(100_000).sum(), range(50)))

    before, shipped = torch.get_num_threads(), runner.Runner(shipped_model(), "cpu")
    torch.set_num_threads(2)
    try:
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(lambda _: shipped.run(work, tile), range(12)))
    finally:
        torch.set_num_threads(before)
    assert seen == [2] * 12
