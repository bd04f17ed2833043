"""Grids against Python's sets."""

import gc
import pickle
import weakref

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from amodal.errors import InputError
from amodal.sparse import Down, Grid, Submanifold, Up, ball, cube, pack

near = st.integers(-3, 3)
coordinate = st.one_of(near, near, near, st.sampled_from([-60_000, 59_999, 60_000]))
voxel_lists = st.lists(st.tuples(st.sampled_from([0, 1, 4095]), *[coordinate] * 3), max_size=60)
offset_sets = st.sampled_from([ball(1), cube(-1, 0), ((2, 0, -1), (0, 0, 0), (0, 0, -2))])
any_backend = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def keys_of(voxels, device="cpu"):
    rows = torch.tensor(voxels, dtype=torch.int32, device=device).reshape(-1, 4)
    return pack(rows[:, 1:], rows[:, 0])


def grid_of(voxels, device):
    return Grid.of(keys_of(voxels, device))[0]


def voxels_of(grid):
    return [tuple(row) for row in torch.column_stack([grid.scene, grid.cells]).tolist()]


def moved(voxel, offset):
    return (voxel[0], *(a + b for a, b in zip(voxel[1:], offset, strict=True)))


@given(voxel_lists, voxel_lists)
def test_grids_are_sorted_sets(voxels, queries):
    grid, inverse = Grid.of(keys_of(voxels))
    ordered = sorted(set(voxels))
    assert voxels_of(grid) == ordered
    assert [ordered[row] for row in inverse] == voxels
    rows = [ordered.index(voxel) if voxel in ordered else -1 for voxel in queries + voxels]
    assert grid.find(keys_of(queries + voxels)).tolist() == rows
    assert voxels_of(grid.select(grid.cells[:, 0] > 0)) == [v for v in ordered if v[1] > 0]


@any_backend
@given(voxel_lists, voxel_lists, offset_sets)
def test_set_operations(device, voxels, others, offsets):
    grid = grid_of(voxels, device)
    assert voxels_of(grid.union(grid_of(others, device))) == sorted({*voxels, *others})
    assert voxels_of(grid.dilate(offsets)) == sorted({moved(v, o) for v in voxels for o in offsets})
    assert voxels_of(grid.coarser) == sorted({(s, x // 2, y // 2, z // 2) for s, x, y, z in voxels})


@any_backend
@given(voxel_lists, voxel_lists, offset_sets)
def test_neighbours(device, voxels, others, offsets):
    grid, source = grid_of(voxels, device), grid_of(others + voxels[::2], device)
    rows = {voxel: row for row, voxel in enumerate(voxels_of(source))}
    table = grid.neighbours(source, offsets)
    assert table.dtype == torch.int32
    assert table.tolist() == [[rows.get(moved(v, o), -1) for o in offsets] for v in voxels_of(grid)]


def test_offsets():
    assert cube(0, 1)[:3] == ((0, 0, 0), (0, 0, 1), (0, 1, 0))
    assert [len(cube(-1, 1)), len(ball(1)), len(ball(2))] == [27, 7, 25]


@pytest.mark.parametrize(
    "voxel", [(0, 60_001, 0, 0), (0, 0, 0, -70_000), (4096, 0, 0, 0), (-1, 0, 0, 0)]
)
def test_voxels_out_of_range_are_refused(voxel):
    with pytest.raises(InputError):
        keys_of([voxel])


def test_maps_are_shared_and_freed_without_the_garbage_collector(device):
    gc.disable()
    try:
        grid, other = (grid_of([(0, 0, 0, z), (0, 0, 1, z)], device) for z in (0, 1))
        x = Submanifold(2, 2, 2).to(device)(torch.ones(2, 2, device=device), grid)
        Up(2, 2).to(device)(Down(2, 2).to(device)(x, grid), grid).sum().backward()
        assert grid.map_from(other, ball(1)) is grid.map_from(other, ball(1))
        assert (
            other.neighbours(grid, ball(1)).data_ptr() == other.neighbours(grid, ball(1)).data_ptr()
        )
        own, foreign = (weakref.ref(grid.map_from(source, ball(1))) for source in (grid, other))
        del other
        assert foreign() is None
        del grid, x
        assert own() is None
    finally:
        gc.enable()


def test_a_used_grid_can_be_sent_to_another_process():
    grid = grid_of([(0, 1, 2, 3)], "cpu")
    grid.neighbours(grid, ball(1))
    assert voxels_of(pickle.loads(pickle.dumps(grid))) == [(0, 1, 2, 3)]
