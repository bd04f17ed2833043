"""Join scans of one place."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np

from amodal.errors import InputError
from amodal.scan.collector import Collector
from amodal.scan.crs import crs_conflict
from amodal.scan.sampling import sample_faces
from amodal.scan.scan import GREY, Scan, Source, stack

REMOVAL_NOTE = re.compile(r"(\d[\d,]*) (.* were (?:removed|left out)\.)")


def merge(scans: Iterable[Scan], *, align: bool = False, check: bool = False) -> Scan:
    """Join scans that share a frame. Meshes stay a mesh, unless clouds are among them.

    Two or more clouds that know their sensors are fused: readings are averaged, and what other
    views saw through is removed. Given a generator, memory follows the scene and not the scans.

    align: first move each scan onto those before it, which it must overlap.
    check: refuse scans that do not line up, as `amodal complete --merge` does.
    """
    if align or check:
        from amodal.scan.registration.lining_up import lined_up  # SciPy is slow to import

        scans = lined_up(scans, align)
    collector, meshes, sources = Collector(), [], Sources()
    for scan in scans:
        sources.add(scan.source)
        if scan.faces is None:
            collector.add_scan(scan)
        else:
            meshes.append(scan)
    if not sources.count:
        raise InputError("there are no scans to merge")
    source = sources.joint()
    if len(meshes) == sources.count:
        return _join_meshes(meshes, source)
    for mesh in meshes:
        collector.add_scan(sample_faces(mesh, source.units or 1.0))
    return collector.scan(source)


class Sources:
    """What several scans' files said. The frames of one stream are summed up as they come."""

    def __init__(self) -> None:
        self.count = 0
        self._alike: dict[tuple[object, ...], dict[str, Source]] = {}

    def check(self, source: Source) -> None:
        """Refuse one whose units or coordinate system differ from the others'."""
        if (source.units, source.crs) not in self._alike:
            _check_one_frame(
                [*(next(iter(kind.values())) for kind in self._alike.values()), source]
            )

    def add(self, source: Source) -> None:
        self.check(source)
        named = self._alike.setdefault((source.units, source.crs), {})
        known = named.get(source.name)
        named[source.name] = source if known is None else _joint_source([known, source])
        self.count += 1

    def joint(self) -> Source:
        return _joint_source([each for named in self._alike.values() for each in named.values()])


def _join_meshes(meshes: list[Scan], source: Source) -> Scan:
    counts = [len(mesh.points) for mesh in meshes]
    offsets = np.cumsum(counts) - counts
    return Scan(
        np.concatenate([mesh.points for mesh in meshes]),
        stack([mesh.colors for mesh in meshes], counts, GREY),
        stack([mesh.normals for mesh in meshes], counts, np.nan),
        stack([mesh.sensors for mesh in meshes], counts, np.nan),
        faces=np.concatenate([mesh.faces + at for mesh, at in zip(meshes, offsets, strict=True)]),
        source=source,
    )


def _check_one_frame(sources: list[Source]) -> None:
    distinct = {source.crs: source for source in sources if source.crs}
    for one, other in combinations(distinct.values(), 2):
        if names := crs_conflict(one.crs, other.crs):
            raise InputError(
                f"scans in different coordinate systems do not share a frame: {one.name} is in "
                f"{names[0]}, and {other.name} in {names[1]}; reproject them to one first"
            )
    declared = {source.units: source.name for source in sources if source.units}
    if len(declared) > 1:
        listed = ", ".join(f"{name} in {units:g} m" for units, name in declared.items())
        raise InputError(f"scans in different units do not share a frame: {listed}")


def _joint_notes(notes: Iterable[str]) -> tuple[str, ...]:
    """Each note once, and one total for each kind of artefact that was removed."""
    totals = Counter[str]()
    for note in notes:
        count, text = found.groups() if (found := REMOVAL_NOTE.fullmatch(note)) else ("0", note)
        totals[text] += int(count.replace(",", ""))
    return tuple(f"{total:,} {text}" if total else text for text, total in totals.items())


def _joint_source(sources: list[Source]) -> Source:
    formats = (name for source in sources for name in source.format.split(" + "))
    return replace(
        sources[0],
        name=" + ".join(dict.fromkeys(source.name for source in sources)),
        format=" + ".join(dict.fromkeys(formats)),
        units=next((source.units for source in sources if source.units), None),
        crs=next((source.crs for source in sources if source.crs), ()),
        non_finite=sum(source.non_finite for source in sources),
        frames=sum(source.frames for source in sources),
        skipped_frames=sum(source.skipped_frames for source in sources),
        fused=any(source.fused for source in sources),
        notes=_joint_notes(note for source in sources for note in source.notes),
        paths=tuple(dict.fromkeys(path for source in sources for path in source.paths)),
    )
