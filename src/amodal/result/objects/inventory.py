"""A result's objects, in each of its completions."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import trimesh

from amodal._util.threads import in_parallel
from amodal.geometry.meshes.mesh import Mesh
from amodal.result.finishing.finisher import Finisher
from amodal.result.objects.facets import Facets
from amodal.result.objects.segmentation import Segmentation
from amodal.result.objects.standing import standing_solid
from amodal.result.queries.measurements import Measurements
from amodal.result.record import Record
from amodal.result.support import Support
from amodal.result.surface import Surface


class Inventory:
    """Completions are numbered from the best guess, which is 0. Each is closed on demand."""

    def __init__(self, record: Record, support: Support) -> None:
        self.record, self.support = record, support
        voxel = max(record.estimate.volume.spacing, support.reach)
        self._free = Measurements(record, voxel).free_space.eroded()
        best = Facets.of(record.completions[0], record.estimate.cell)
        self.segmentation = Segmentation(record.scan, best)
        self._solids: dict[int, list[Mesh]] = {}

    @cached_property
    def order(self) -> list[int]:
        """The objects' labels, by falling volume."""
        volumes = {
            label: trimesh.Trimesh(solid.vertices, solid.faces, process=False).volume
            for label, solid in enumerate(self.solids(0))
            if len(solid.faces)
        }
        return sorted(volumes, key=lambda label: -volumes[label])

    def things(self) -> list["Thing"]:
        return [Thing(self, label) for label in self.order]

    def surface(self, label: int, number: int) -> Surface:
        """Neither simplified nor joined to the input, either of which could open it."""
        finisher = Finisher(replace(self.record, original=None), self.support)
        return finisher.surface(number, light=False, cut=self.solids(number)[label])

    def labelled(self, number: int) -> tuple[Facets, np.ndarray]:
        """A completion's faces, and the object that each belongs to."""
        best = self.segmentation.best
        facets = Facets.of(self.record.completions[number], best.cell) if number else best
        return facets, self.segmentation.labels_of(facets)

    def solids(self, number: int) -> list[Mesh]:
        """By label. An object that was measured is in every world, if need be as the best guess."""
        if number not in self._solids:
            (facets, labels), footings = self.labelled(number), self.segmentation.footings
            fallbacks = self.solids(0) if number else []

            def close(label: int) -> Mesh:
                if not len(rows := np.flatnonzero(labels == label)):
                    return fallbacks[label]
                solid = standing_solid(facets.part(rows), footings[label], facets.cell, self._free)
                return fallbacks[label] if number and not len(solid.faces) else solid

            self._solids[number] = in_parallel(close, range(len(footings)))
        return self._solids[number]


class Thing:
    """An object that stands on a floor or a table, in the scan's own frame and units."""

    def __init__(self, inventory: Inventory, label: int) -> None:
        self._inventory, self._label = inventory, label

    @cached_property
    def best(self) -> Surface:
        """The best guess, closed and with a flat base."""
        return self._inventory.surface(self._label, 0)

    @cached_property
    def samples(self) -> tuple[Surface, ...]:
        """The same object in each of the result's samples."""
        numbers = range(1, len(self._inventory.record.completions))
        return tuple(self._inventory.surface(self._label, number) for number in numbers)

    def __repr__(self) -> str:
        x, y, z = np.ptp(self._inventory.solids(0)[self._label].vertices, axis=0)
        return f"Thing({x:.3g} × {y:.3g} × {z:.3g} m)"
