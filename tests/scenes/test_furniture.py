import numpy as np
import pytest
from scipy import ndimage

from amodal.scenes.furniture import CATEGORIES, kit, make

# The least and greatest height, and the greatest width or depth, in metres.
SIZES = {
    "chair": (0.28, 1.6, 1.7),
    "table": (0.3, 1.6, 2.6),
    "sofa": (0.3, 1.3, 4.1),
    "storage": (0.35, 2.5, 3.0),
    "bed": (0.2, 2.3, 2.7),
    "lamp": (1.1, 2.4, 1.9),
    "other": (0.08, 2.6, 2.8),
    "clutter": (0.01, 0.85, 0.75),
}


def pieces(category, count):
    return [make(category, np.random.default_rng(seed)) for seed in range(count)]


def lumps(soup, cell=0.015):
    """How many separate solids the triangles form, to within a cell or two."""
    longest = np.linalg.norm(soup - np.roll(soup, 1, 1), axis=2).max(1)
    steps = 2 ** np.ceil(np.log2(np.maximum(longest / cell, 1))).astype(int)
    low = soup.min((0, 1))
    grid = np.zeros(((soup.max((0, 1)) - low) / cell).astype(int) + 2, bool)
    for n in np.unique(steps):
        i, j = np.triu_indices(n + 1)
        points = (np.stack([i, j - i, n - j], 1) / n) @ (soup[steps == n] - low)
        grid[tuple((points.reshape(-1, 3) / cell).astype(int).T)] = True
    empty = ndimage.label(np.pad(~grid, 1, constant_values=True))[0]
    return ndimage.label(empty != empty[0, 0, 0], np.ones((3, 3, 3)))[1]


@pytest.mark.parametrize("category", CATEGORIES)
def test_pieces_stand_centred_on_the_floor_at_a_plausible_size(category):
    shortest, tallest, widest = SIZES[category]
    for soup in pieces(category, 300):
        assert soup.dtype == np.float32 and soup.shape[1:] == (3, 3) and len(soup) <= 4000
        low, high = soup.min((0, 1)), soup.max((0, 1))
        assert np.allclose([*(low + high)[:2], low[2]], 0, atol=1e-4)
        assert shortest <= high[2] <= tallest and 2 * high[:2].max() <= widest
        assert np.cross(soup[:, 1] - soup[:, 0], soup[:, 2] - soup[:, 0]).any(1).all()


@pytest.mark.parametrize("category", CATEGORIES)
def test_a_seed_gives_one_piece_of_its_own(category):
    first, again = ([soup.tobytes() for soup in pieces(category, 40)] for _ in range(2))
    assert first == again and len(set(first)) == 40


@pytest.mark.parametrize("category", CATEGORIES)
def test_no_part_floats(category):
    count = {"chair": 200, "table": 80, "other": 80, "clutter": 60}.get(category, 20)
    assert [lumps(soup) for soup in pieces(category, count)] == [1] * count


def test_a_floating_part_would_be_seen():
    assert lumps(kit.join(kit.box(0.3, 0.3, 0, 0.3), kit.box(0.3, 0.3, 0.35, 0.4))) == 2


@pytest.mark.parametrize("category", ["chair", "table", "sofa", "storage", "bed"])
def test_pieces_do_not_topple(category):
    for soup in pieces(category, 200):
        corners = soup.reshape(-1, 3)
        feet = corners[corners[:, 2] < 0.03, :2]
        area = np.linalg.norm(np.cross(soup[:, 1] - soup[:, 0], soup[:, 2] - soup[:, 0]), axis=1)
        centre = np.average(soup.mean(1), 0, area)[:2]
        assert (feet.min(0) < centre).all() and (centre < feet.max(0)).all()


@pytest.mark.parametrize("category", ["chair", "sofa", "bed"])
def test_the_back_is_behind(category):
    tops = [soup[soup[..., 2] > 0.85 * soup[..., 2].max()] for soup in pieces(category, 100)]
    assert np.mean([top[:, 1].mean() > 0.05 for top in tops]) > 0.6
