"""The stream of training batches: windows cut from scenes that are made on the fly."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from amodal.cgca.networks.voxels import Voxels
from amodal.sparse import pack
from amodal.training.data.examples import SEEN_EMPTY, Example, make_example
from amodal.training.data.scans import Scans
from amodal.training.data.sources import Scenes
from amodal.training.data.windows import Window
from amodal.training.settings import TrainingSettings


class Batch(NamedTuple):
    """Cells are (n, 4): the window, then x, y and z. The first windows alone have truth."""

    labels: Tensor  # (windows, x, y, z)
    hints: Tensor  # a row a window, from `layout.hints_of`
    scan_cells: Tensor
    scan_octants: Tensor
    truth_cells: Tensor
    truth_octants: Tensor
    queries: Tensor  # the window, then the columns of an example's

    def scan(self) -> Voxels:
        return _voxels(self.scan_cells, self.scan_octants)

    def truth(self) -> Voxels:
        return _voxels(self.truth_cells, self.truth_octants)


def _voxels(cells: Tensor, octants: Tensor) -> Voxels:
    cells = cells.long()
    return Voxels.of(pack(cells[:, 1:], cells[:, 0]), octants)


def cut_batch(
    examples: list[Example], shape: tuple[int, ...], sensor_share: float, rng: np.random.Generator
) -> Batch:
    """One window of each example. Those with queries, which bring their truth, must come first."""
    labels = np.empty((len(examples), *shape), np.uint8)
    scans, truths, queries = [], [], []
    for example, part in zip(examples, labels, strict=True):
        window = Window.choose(example, shape, rng)
        part[:] = window.labels(example.labels)
        if rng.random() >= sensor_share:
            part &= ~np.uint8(SEEN_EMPTY)
        scans.append(window.voxels(*example.scan))
        if len(example.queries):
            truths.append(window.voxels(*example.truth))
            queries.append(window.queries(example.queries))
    if not truths:  # no chain starts from this batch
        truths, queries = [(scans[0][0][:0], scans[0][1][:0])], [examples[0].queries]
    arrays = [labels, np.stack([example.hints for example in examples])]
    for voxels in (scans, truths):
        cells, octants = zip(*voxels, strict=True)
        arrays += [_numbered(list(cells)), np.concatenate(octants)]
    return Batch(*map(torch.from_numpy, [*arrays, _numbered(queries)]))


def _numbered(parts: list[np.ndarray]) -> np.ndarray:
    numbers = np.repeat(np.arange(len(parts), dtype=parts[0].dtype), [len(part) for part in parts])
    return np.column_stack([numbers, np.concatenate(parts)])


class _Batches(Dataset[Batch]):
    """Batch i depends only on the seed and the settings, so a resumed run sees the same ones."""

    def __init__(
        self, source: Scenes, scans: Scans | None, settings: TrainingSettings, seed: int
    ) -> None:
        self.source, self.scans, self.seed = source, scans, seed
        self.settings, self.model = settings.data, settings.model
        self.starts_chains = settings.trains != "layout"
        self.made: tuple[int, list[Example]] = (-1, [])

    def __getitem__(self, index: int) -> Batch:
        settings = self.settings
        # Workers take batches in turn, so a worker's next batch is the next echo of its scenes.
        turn, worker = divmod(index, max(settings.workers, 1))
        scene_set = turn // settings.echo * max(settings.workers, 1) + worker
        shape = settings.windows[(turn // settings.echo + worker) % len(settings.windows)]
        count = max(1, settings.batch_voxels // math.prod(shape))
        chained = max(1, settings.chain_voxels // math.prod(shape))
        count = max(count, chained + 1) if self.scans else count
        if self.made[0] != scene_set:
            rng = np.random.default_rng([self.seed, 0, scene_set])
            self.made = scene_set, [self._example(rng, n < chained) for n in range(count)]
        return cut_batch(
            self.made[1], shape, settings.sensor_share, np.random.default_rng([self.seed, 1, index])
        )

    def _example(self, rng: np.random.Generator, chained: bool) -> Example:
        voxel, signed = self.model.voxel, self.model.autoencoder.field == "signed"
        while True:
            if self.scans and not chained:
                example = self.scans.example(voxel, self.settings.scenes, rng)
            else:
                scene = self.source.draw(rng, self.settings.scenes)
                example = make_example(scene, voxel, rng, chained and self.starts_chains, signed)
            if len(example.anchors):
                return example


def stream(
    source: Scenes,
    scans: Scans | None,
    settings: TrainingSettings,
    seed: int,
    start: int,
    device: torch.device,
) -> Iterator[Batch]:
    """Batches from number `start` on, without end, on the device."""
    loader = DataLoader(
        _Batches(source, scans, settings, seed),
        batch_size=None,
        sampler=range(start, 2**62),
        num_workers=settings.data.workers,
        prefetch_factor=3 * settings.data.echo if settings.data.workers else None,
        pin_memory=device.type == "cuda",
    )
    return (
        Batch(*(part.to(device, non_blocking=True) for part in batch)) for batch in iter(loader)
    )
