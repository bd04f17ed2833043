"""The paper's experiments, each a few conditions with their cases."""

import itertools
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from amodal.errors import InputError
from amodal.evaluation import PROTOCOLS
from amodal.evaluation.cases import VOXEL, Case, object_case, real_case, room_case
from amodal.options import check_choice
from amodal.scenes import Furniture, Library, Source

UNSEEN = 2**127  # added to seeds, which takes them beyond those that training draws from
PAPER_CLASSES = ("sofa", "chair", "table")
GRID_SIZES = (55, 77, 93, 124, 235)  # voxels along the rooms of the paper's table 4


@dataclass(frozen=True)
class ProtocolCondition:
    """One row of a table for each method."""

    value: float | str
    cases: Callable[[], Iterator[Case]]
    chain: Mapping[str, int] = field(default_factory=dict)
    """Settings of a model's chain to override."""


@dataclass(frozen=True)
class Protocol:
    name: str
    varies: str
    conditions: tuple[ProtocolCondition, ...]
    samples: int = 5
    objects: bool = False

    def named_cases(self, condition: ProtocolCondition) -> Iterator[tuple[str, Case]]:
        """Names end in a check of the case, so results for other data or seeds are never scored."""
        for index, case in enumerate(condition.cases()):
            check = zlib.crc32(np.round(case.scan[:3], 2).astype("<f4").tobytes()) % 16**4
            value = str(condition.value).replace(".", "_")
            yield f"{self.name}-{value}-{index:03}-{check:04x}", case


def generated_data(count: int, seed: int) -> Source:
    """Enough pieces for `count` of each class, none of which training can generate."""
    return Furniture("generated", Library.build([], max(50, 9 * count), UNSEEN + seed))


def protocol_of(name: str | None, source: Source, count: int, seed: int) -> Protocol:
    """At most `count` cases to a condition. Without a name it is the data's usual protocol."""
    is_real = source.layout == "ScanNet"
    name = name or ("scannet" if is_real else "scenes")
    check_choice("--protocol", name, PROTOCOLS)
    if is_real != (name == "scannet"):
        cause = "ScanNet has no truth" if is_real else "the data is not laid out as ScanNet"
        raise InputError(f"--protocol {name} does not suit the data: {cause}")
    draw = _Cases(source, count, UNSEEN + seed)
    match name:
        case "scenes":
            return Protocol(name, "rate", _each((0.2, 0.5, 0.8), draw.rooms))
        case "sparsity":
            cases = partial(draw.rooms, 0.5)
            return Protocol(name, "points", _each((500, 1000, 5000, 10_000), cases))
        case "unambiguous":
            partly = ProtocolCondition("holes", partial(draw.rooms, 0.5))
            wholly = ProtocolCondition("whole", partial(draw.rooms, 1.0, 100_000))
            return Protocol(name, "scan", (partly, wholly))
        case "steps":
            cases = partial(draw.rooms, 0.5)
            steps = (ProtocolCondition(n, cases, {"steps": n}) for n in (1, 2, 3, 4, 6, 10, 20))
            return Protocol(name, "steps", tuple(steps))
        case "objects":
            return Protocol(name, "class", _each(_classes(source), draw.objects), 10, objects=True)
        case "mode-steps":
            cases = partial(draw.objects, _classes(source)[0])
            steps = (ProtocolCondition(n, cases, {"mode_steps": n}) for n in (0, 1, 2, 3, 5, 10))
            return Protocol(name, "mode-seeking steps", tuple(steps), 10, objects=True)
        case "memory":
            if not isinstance(source, Furniture):
                raise InputError("--protocol memory builds its own rooms; give meshes or no data")
            return Protocol(name, "grid size", _each(GRID_SIZES, partial(draw.square, source)), 1)
    return Protocol(name, "points/m²", (ProtocolCondition(500, draw.real),))


def _each(values: tuple, cases: Callable[..., Iterator[Case]]) -> tuple[ProtocolCondition, ...]:
    return tuple(ProtocolCondition(value, partial(cases, value)) for value in values)


def _classes(source: Source) -> tuple[str, ...]:
    found = source.objects()
    others = () if source.layout == "generated" else sorted(set(found) - set(PAPER_CLASSES))
    return (*(name for name in PAPER_CLASSES if name in found), *others)


@dataclass(frozen=True)
class _Cases:
    """All conditions of a protocol scan the same rooms or objects."""

    source: Source
    count: int
    seed: int

    def rooms(self, rate: float, points: int | None = None) -> Iterator[Case]:
        synthetic = self.source.layout == "synthetic rooms"
        for rng, room in zip(self._generators(), self.source.rooms(self.seed), strict=False):
            yield room_case(room, rate, points, synthetic, rng)

    def objects(self, category: str) -> Iterator[Case]:
        for rng, asset in zip(self._generators(), self.source.objects()[category], strict=False):
            yield object_case(asset.piece, rng)

    def square(self, source: Furniture, size: int) -> Iterator[Case]:
        for room in itertools.islice(source.rooms(self.seed, size * VOXEL), 1):
            yield room_case(room, 0.5, None, False, next(self._generators()))

    def real(self) -> Iterator[Case]:
        for rng, scan in zip(self._generators(), self.source.rooms(self.seed), strict=False):
            yield real_case(scan, rng)

    def _generators(self) -> Iterator[np.random.Generator]:
        return (np.random.default_rng([self.seed, 3, index]) for index in range(self.count))
