"""From an observation to its best guess, samples and probabilities, tile by tile."""

from dataclasses import replace

import numpy as np

from amodal._util.memory import release_memory
from amodal._util.workers import Progress, Workers, part_of
from amodal.cgca.inference.conditioning import Conditioning, Observation, look
from amodal.cgca.inference.lattice import Lattice
from amodal.cgca.tiling.runner import Runner, chain_stride_of
from amodal.cgca.tiling.sampling import Part, Request, Task, sample_tile
from amodal.cgca.tiling.seams import weld
from amodal.cgca.tiling.tiles import HALO, PLANNED_HALO, Tile, cover
from amodal.estimate import Estimate, Volume
from amodal.geometry.meshes.mesh import Mesh

_TILE = 192  # voxels: larger ones lose to fresh memory what they save in halos


def complete_level(
    runner: Runner, scan: Observation, request: Request, progress: Progress, workers: Workers
) -> Estimate:
    """A mesh for each of the request's streams, in one size of voxel."""
    progress("Planning", 0)
    conditioning = look(runner, scan, request.streams, request.variety, progress, workers)
    lattice, cell = conditioning.lattice, conditioning.cell
    volume, tiles, parts = _sample_tiles(runner, conditioning, request, progress, workers)
    del conditioning  # the planner's logits are freed before the tiles' meshes are welded

    meshes, steps = [], []
    while parts:  # each sample's parts are freed once they are joined
        release_memory(volume.known.size)
        mesh, growth = _joined(parts.pop(0), tiles, lattice)
        meshes.append(mesh)
        steps.append(growth)
    release_memory(volume.known.size)
    kept = tuple(steps) if request.keep_steps else ()
    return Estimate(meshes[0], tuple(meshes[1:]), volume, cell, steps=kept)


def _sample_tiles(
    runner: Runner,
    conditioning: Conditioning,
    request: Request,
    progress: Progress,
    workers: Workers,
) -> tuple[Volume, list[Tile], list[list[Part]]]:
    """The probabilities, the tiles that see some of the scan, and each stream's part of each."""
    lattice, planned = conditioning.lattice, conditioning.plan is not None
    halo = PLANNED_HALO if planned else HALO
    covering = list(
        cover(conditioning.evidence.in_reach, _TILE, chain_stride_of(runner.model), halo)
    )
    if len(covering) == 1:  # with no neighbour, it answers for all that it reads
        covering = [Tile(covering[0].whole, covering[0].whole)]
    tasks = (Task(tile, conditioning.crop(tile), request) for tile in covering)

    surface, inside = (np.zeros(lattice.shape, np.float16) for _ in range(2))
    known = np.zeros(lattice.shape, bool)
    tiles: list[Tile] = []
    parts: list[list[Part]] = [[] for _ in request.streams]
    for done, (_, answer) in enumerate(workers.map(sample_tile, runner, tasks)):
        progress("Sampling", done / len(covering))
        for tile, found in answer(part_of(progress, done, len(covering))):
            tiles.append(tile)
            surface[tile.core], inside[tile.core] = found.surface, found.inside
            known[tile.core] = (
                conditioning.evidence.in_reach[tile.core] if planned else found.surface > 0
            )
            for so_far, part in zip(parts, found.parts, strict=True):
                so_far.append(part)
    progress("Sampling", 1)
    origin = (lattice.first + 0.5) * lattice.voxel
    return Volume(origin, lattice.voxel, surface, inside, known), tiles, parts


def _joined(
    parts: list[Part], tiles: list[Tile], lattice: Lattice
) -> tuple[Mesh, tuple[np.ndarray, ...]]:
    """One sample's mesh and steps, in metres."""
    mesh, growths = weld([part.mesh() for part in parts], tiles), (part.steps for part in parts)
    steps = tuple(lattice.to_metres(np.vstack(step)) for step in zip(*growths, strict=True))
    return replace(mesh, vertices=lattice.to_metres(mesh.vertices)), steps
