"""Which recipes make up each category, and how often."""

from collections.abc import Callable

import numpy as np

from amodal.scenes.choices import Choices

from . import beds, chairs, clutter, fixtures, lamps, padded_chairs, sofas, storage, tables
from .kit import Soup

RECIPES: dict[str, dict[Callable[[Choices], Soup], float]] = {
    "chair": {
        chairs.framed: 30,
        padded_chairs.moulded: 13,
        padded_chairs.tub: 10,
        padded_chairs.office: 10,
        padded_chairs.parsons: 9,
        padded_chairs.lounger: 7,
        sofas.armchair: 14,
        sofas.recliner: 2.5,
        sofas.club_chair: 4,
        chairs.spindled: 7,
        chairs.folding: 2.5,
        chairs.stool: 7,
    },
    "table": {tables.oblong: 6, tables.circular: 2.7, tables.desk: 1.3},
    "sofa": {
        sofas.sofa: 15,
        sofas.sectional: 2,
        sofas.futon: 1.5,
        padded_chairs.chaise: 0.7,
        sofas.curved_sofa: 2,
        sofas.ottoman: 1.5,
    },
    "storage": {
        storage.cabinet: 11,
        storage.bookcase: 5,
        storage.rack: 2,
        storage.hutch: 0.8,
        storage.counter: 1.2,
    },
    "bed": {beds.bed: 17, beds.bunk: 2, beds.cot: 1},
    "lamp": {lamps.floor_lamp: 1},
    "other": {
        fixtures.waste_bin: 14,
        fixtures.wheelie_bin: 3,
        fixtures.barrel: 2,
        fixtures.appliance: 6,
        fixtures.toilet: 3,
        fixtures.basin: 2,
        fixtures.bath: 1.5,
        fixtures.radiator: 2,
        fixtures.coat_stand: 2,
        fixtures.cart: 3,
        fixtures.ladder: 2,
        fixtures.piano: 1.5,
        fixtures.fireplace: 1.5,
        fixtures.crate: 2.5,
        fixtures.screen: 3,
        fixtures.suitcase: 2,
        fixtures.machine: 10,
        chairs.stool: 10,
        chairs.bench: 6,
        sofas.ottoman: 7,
        lambda r: clutter.plant(r, r(0.5, 1.7)): 8,
        lambda r: clutter.vase(r, r(0.35, 0.9)): 3,
        lambda r: clutter.carton(r, r(0.35, 0.9)): 7,
    },
    "clutter": {
        clutter.monitor: 3,
        clutter.laptop: 2,
        clutter.books: 3,
        clutter.bottle: 2,
        clutter.mug: 2,
        clutter.bowl: 2,
        lamps.table_lamp: 3,
        lambda r: clutter.plant(r, r(0.2, 0.55)): 2,
        lambda r: clutter.vase(r, r(0.12, 0.42)): 2,
        lambda r: clutter.carton(r, r(0.1, 0.48)): 3,
    },
}
CATEGORIES = tuple(RECIPES)


def make(category: str, rng: np.random.Generator) -> np.ndarray:
    """A random piece as a float32 triangle soup (t, 3, 3), in metres with +Z up.

    It stands on z = 0, its bounding box is centred on x = y = 0, and it faces -Y. Its parts
    overlap, and their winding is arbitrary. Every triangle has an area.
    """
    r = Choices(rng)
    soup = r.weighted(RECIPES[category])(r) * r(0.95, 1.05)
    coordinates = np.ascontiguousarray(soup.reshape(-1, 3).T)
    low, high = coordinates.min(1), coordinates.max(1)
    soup = (soup - [*(low + high)[:2] / 2, low[2]]).astype(np.float32)
    normals = np.cross(soup[:, 1] - soup[:, 0], soup[:, 2] - soup[:, 0])
    return soup[np.einsum("ij,ij->i", normals, normals) > 1e-16]
