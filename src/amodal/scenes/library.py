"""The stock of furniture that scenes are drawn from: a folder's meshes and generated pieces."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from amodal.errors import InputError
from amodal.geometry.points import bounds_of
from amodal.scenes import furniture
from amodal.scenes.mesh_files import THINGS, category_of, check_size, read_triangles
from amodal.scenes.motion import motion
from amodal.scenes.pieces import Piece, exterior

MESH_SUFFIXES = (".glb", ".gltf", ".obj", ".off", ".ply", ".stl")
GENERATED_SHARES = {
    "chair": 7,
    "table": 5,
    "storage": 4,
    "sofa": 3,
    "other": 2,
    "clutter": 2,
    "bed": 1,
    "lamp": 1,
}
JOBS_A_BATCH = 32
_SPARSEST = 3.0  # times too few points, beyond which an enlarged asset is sampled anew
COVERED_LENGTHS = (1.7, 3.0)  # metres: things are covered with points as if they were this long

Job = TypeVar("Job")
Done = TypeVar("Done")


@dataclass(frozen=True)
class Asset:
    """A piece that stands centred on z = 0 with its front towards -Y."""

    piece: Piece
    size: np.ndarray
    category: str
    generated: bool

    def scaled(self, scale: float, voxel_scale: float = 1.0) -> "Asset":
        """A copy that many times as large, with no more points than voxels of that scale need."""
        share = (scale / voxel_scale / _covered_scale(self.size, self.category)) ** 2
        piece = self.piece.subsampled(share).moved(motion(scale=scale))
        if share > _SPARSEST:
            piece = exterior(piece.triangles / voxel_scale, np.random.default_rng(0))
            piece = piece.moved(motion(scale=voxel_scale))
        return replace(self, piece=piece, size=scale * self.size)

    def varied(self, stretch: np.ndarray, rng: np.random.Generator) -> Piece:
        """A copy of size `size * stretch`, mirrored half of the time."""
        piece = self.piece
        if not self.generated:  # there are few of these, so their proportions change too
            triangles = np.empty_like(piece.triangles)
            for axis, length in enumerate(self.size):
                spans = rng.uniform(0.75, 1.25, 3)
                if axis == 0:
                    spans[2] = spans[0]  # left and right stay alike
                start = 0 if axis == 2 else -length / 2
                before = start + length * np.arange(4) / 3
                after = start + length * np.append(0, spans.cumsum()) / spans.sum()
                triangles[..., axis] = np.interp(piece.triangles[..., axis], before, after)
            piece = replace(piece, triangles=triangles)
        return piece.moved(motion(scale=stretch * [1 if rng.random() < 0.5 else -1, 1, 1]))


@dataclass(frozen=True)
class Library:
    shelves: Mapping[tuple[str, bool], Sequence[Asset]]
    """Assets by category and by whether they are generated."""
    skipped: tuple[str, ...]
    """Each unusable mesh, as "path: cause"."""

    def __len__(self) -> int:
        return sum(map(len, self.shelves.values()))

    @classmethod
    def build(cls, meshes: Sequence[Path], generated: int, seed: int) -> "Library":
        """Load the meshes and generate that many more pieces, on all cores."""
        # Each category comes once before any comes twice, so that small libraries have them all.
        rounds = range(max(GENERATED_SHARES.values()))
        cycle = [name for n in rounds for name, share in GENERATED_SHARES.items() if share > n]
        sources: list[Path | str] = [*map(Path, meshes)]
        sources += [cycle[i % len(cycle)] for i in range(generated)]
        jobs = [(source, seed, index) for index, source in enumerate(sources)]
        made = list(on_all_cores(_prepare, jobs))
        shelves: dict[tuple[str, bool], list[Asset]] = {}
        for asset in made:
            if isinstance(asset, Asset):
                shelves.setdefault((asset.category, asset.generated), []).append(asset)
        skipped = tuple(cause for cause in made if isinstance(cause, str))
        if not shelves:
            raise InputError("; ".join(["no usable meshes and no generated pieces", *skipped[:3]]))
        return cls(shelves, skipped)

    def pick(self, category: str, generated_share: float, rng: np.random.Generator) -> Asset:
        """An asset of the category if there is one, else of any."""
        generated = bool(rng.random() < generated_share)
        if generated_share > 0 and category in ("other", "lamp", "clutter"):
            # A handful of meshes of a minor kind would be seen too often.
            generated |= len(self.shelves.get((category, False), ())) < 20 * rng.random()
        if category in THINGS and (category, False) not in self.shelves:
            category = "clutter" if category in ("tabletop", "wall") else "other"
        generated &= category not in THINGS
        keys = [(category, generated), (category, not generated)]
        if not generated:
            keys.insert(1, ("other", False))  # a flat folder stands in for every category
        shelf = next((self.shelves[key] for key in keys if key in self.shelves), None)
        if shelf is None:
            shelf = list(self.shelves.values())[rng.integers(len(self.shelves))]
        return shelf[int(rng.integers(len(shelf)))]


def on_all_cores(work: Callable[[Job], Done], jobs: Sequence[Job]) -> Iterator[Done]:
    """The results in order. A few jobs are done here, and many in worker processes."""
    # The first job compiles the kernels, once for all the workers.
    here = 1 if len(jobs) > 2 * JOBS_A_BATCH else len(jobs)
    yield from map(work, jobs[:here])
    if rest := jobs[here:]:
        workers = min(os.cpu_count() or 1, 32, math.ceil(len(rest) / JOBS_A_BATCH))
        with ProcessPoolExecutor(workers) as pool:  # the work holds the GIL
            yield from pool.map(work, rest, chunksize=JOBS_A_BATCH)


def find_meshes(folder: str | Path) -> list[Path]:
    """All mesh files under a folder, in a fixed order."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: not a folder")
    paths = Path(folder).rglob("*")
    return sorted(path for path in paths if path.suffix.lower() in MESH_SUFFIXES and path.is_file())


def generate(category: str, rng: np.random.Generator) -> Asset:
    return stand(exterior(furniture.make(category, rng), rng), category, generated=True)


def _prepare(job: tuple[Path | str, int, int]) -> Asset | str:
    source, seed, index = job
    rng = np.random.default_rng([seed, index])
    if isinstance(source, str):
        return generate(source, rng)
    try:
        return asset_of(read_triangles(source), category_of(source), rng)
    except InputError as error:
        return f"{source}: {error}"


def asset_of(triangles: np.ndarray, category: str, rng: np.random.Generator) -> Asset:
    """From triangles in metres with +Z up."""
    low, high = bounds_of(triangles)
    scale = _covered_scale(high - low, category)
    triangles = scale * (triangles - low)
    check_size(triangles)
    piece = exterior(triangles, rng).moved(motion(scale=1 / scale))
    if len(piece.faces) == 0:
        raise InputError("it has next to no surface")
    return stand(piece.moved(motion(_turn_to_front(piece, category))), category, generated=False)


def _covered_scale(size: np.ndarray, category: str) -> float:
    longest = float(size.max())
    return (
        float(np.clip(longest, *COVERED_LENGTHS)) / longest if category in THINGS and longest else 1
    )


def _turn_to_front(piece: Piece, category: str) -> float:
    """Files face any way. Seats and beds are highest at the back; other things are wide."""
    low, high = piece.bounds
    if category in ("chair", "sofa", "bed"):
        points = piece.points
        top = points[points[:, 2] >= np.quantile(points[:, 2], 0.9)].mean(axis=0)
        x, y, _ = (top - (low + high) / 2) / (high - low + 1e-6)
        return np.pi / 2 * (1 - round(math.atan2(y, x) / (np.pi / 2)))
    return np.pi / 2 * (high[1] - low[1] > high[0] - low[0])


def stand(piece: Piece, category: str, generated: bool) -> Asset:
    low, high = piece.bounds
    foot = np.append((low + high)[:2] / 2, low[2])
    return Asset(piece.moved(motion(shift=-foot)), high - low, category, generated)
