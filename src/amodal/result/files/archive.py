"""The one file that holds a whole result: safetensors in a checksummed Zstandard frame.

The tensor `header` is JSON. docs/completing.md lists the others.
"""

import json
import math
from itertools import chain
from pathlib import Path

import numpy as np
import safetensors.numpy
import zstandard
from pydantic import BaseModel
from safetensors import SafetensorError

from amodal.errors import InputError
from amodal.estimate import Estimate, Volume
from amodal.geometry.meshes.mesh import Mesh
from amodal.result.omitted import Omitted
from amodal.result.original import Original
from amodal.result.record import Record, Run
from amodal.scan import Findings, Frame, Levelled

FORMAT_VERSION = 2
# A file may unpack to this much, and to so many times its own size besides. Results shrink about
# fivefold, since the low bytes of coordinates are noise, so only a forged file is refused.
MOST_BYTES, MOST_RATIO = 8 * 2**30, 200
PER_POINT = ("points", "colors", "normals", "sensors")
OF_ORIGINAL = ("points", "colors", "normals", "faces", "las")
PER_NODE = ("surface", "inside", "known")


class Header(BaseModel):
    format_version: int
    run: Run
    findings: Findings
    crs: list[tuple[int, str]]  # in hexadecimal
    scale: float
    spacing: float
    cell: float
    samples: int
    notes: tuple[str, ...]
    steps: tuple[int, ...] = ()  # how many were kept of each mesh's chain
    inputs: tuple[str, ...] = ()
    untrimmed: int = 0
    uniform_reach: bool = True


def write_archive(path: Path, record: Record) -> None:
    scan, estimate, volume = record.scan, record.estimate, record.estimate.volume
    header = Header(
        format_version=FORMAT_VERSION,
        run=record.run,
        findings=scan.findings,
        crs=[(key, data.hex()) for key, data in record.crs],
        scale=scan.frame.scale,
        spacing=volume.spacing,
        cell=estimate.cell,
        samples=len(estimate.samples),
        notes=estimate.notes,
        steps=tuple(len(growth) for growth in estimate.steps),
        inputs=tuple(map(str, record.inputs)),
        untrimmed=len(record.untrimmed),
        uniform_reach=record.uniform_reach,
    )
    arrays = {
        "header": np.frombuffer(json.dumps(header.model_dump()).encode(), np.uint8),
        "frame.rotation": scan.frame.rotation,
        "frame.origin": scan.frame.origin,
        **{f"scan.{name}": getattr(scan, name) for name in PER_POINT},
        "omitted.points": record.omitted.points,
        "omitted.outvoted": record.omitted.outvoted,
        **{f"volume.{name}": getattr(volume, name) for name in ("origin", *PER_NODE)},
    }
    if record.original is not None:
        arrays |= {f"original.{name}": getattr(record.original, name) for name in OF_ORIGINAL}
    rows = {}
    meshes = {"mesh": (estimate.best, *estimate.samples), "untrimmed": record.untrimmed}
    for kind, group in meshes.items():
        for number, mesh in enumerate(group):
            rows[f"{kind}.{number}.vertices"] = mesh.vertices.astype("<f4", copy=False)
            rows[f"{kind}.{number}.faces"] = mesh.faces.astype("<i4", copy=False)
            arrays[f"{kind}.{number}.confidence"] = mesh.confidence
    for number, growth in enumerate(estimate.steps):
        for step, centres in enumerate(growth):
            rows[f"mesh.{number}.step.{step}"] = centres.astype("<f4", copy=False)
    _write_tensors(path, {name: a for name, a in arrays.items() if a is not None}, rows)


def _write_tensors(path: Path, plain: dict[str, np.ndarray], rows: dict[str, np.ndarray]) -> None:
    """`rows` are packed and compressed one at a time.

    safetensors' own writer needs them all at once and copies them, which triples a building.
    """
    layout = {name: (array.dtype, array.shape) for name, array in plain.items()}
    layout |= {name: (np.dtype(np.uint8), (4, 3, len(array))) for name, array in rows.items()}
    index, end = {}, 0
    for name, (dtype, shape) in layout.items():
        kind = "BOOL" if dtype.kind == "b" else f"{dtype.kind.upper()}{8 * dtype.itemsize}"
        start, end = end, end + dtype.itemsize * math.prod(shape)
        index[name] = {"dtype": kind, "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(index).encode()
    head = len(text).to_bytes(8, "little") + text
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    stream = compressor.compressobj(size=len(head) + end)
    with path.open("wb") as file:
        file.write(stream.compress(head))
        for array in chain(plain.values(), map(_pack, rows.values())):
            file.write(stream.compress(array.ravel().view(np.uint8).data))
        file.write(stream.flush())


def read_archive(path: Path) -> Record:
    try:
        packed = path.read_bytes()
        most = MOST_BYTES + MOST_RATIO * len(packed)
        if not 0 <= zstandard.frame_content_size(packed) <= most:
            raise ValueError(f"it does not unpack to at most {most >> 30} GiB")
        arrays = safetensors.numpy.load(zstandard.decompress(packed))
        header = json.loads(arrays["header"].tobytes())
        if (version := header["format_version"]) in range(1, FORMAT_VERSION + 1):
            return _record(Header.model_validate(header), arrays)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (zstandard.ZstdError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is damaged, or is not a saved result ({error})") from None
    raise InputError(
        f"{path}: has format version {version}, and this amodal reads up to {FORMAT_VERSION}"
    )


def _record(header: Header, arrays: dict[str, np.ndarray]) -> Record:
    frame = Frame(arrays["frame.rotation"], arrays["frame.origin"], header.scale)
    colors, normals, sensors = (arrays.get(f"scan.{name}") for name in PER_POINT[1:])
    scan = Levelled(arrays["scan.points"], colors, normals, sensors, frame, header.findings)
    fields = (arrays[f"volume.{name}"] for name in PER_NODE)
    volume = Volume(arrays["volume.origin"], header.spacing, *fields)
    best, *samples = (_mesh(arrays, f"mesh.{number}") for number in range(1 + header.samples))
    crs = tuple((key, bytes.fromhex(data)) for key, data in header.crs)
    steps = tuple(
        tuple(_unpack(arrays[f"mesh.{number}.step.{step}"]).view("<f4") for step in range(count))
        for number, count in enumerate(header.steps)
    )
    estimate = Estimate(best, tuple(samples), volume, header.cell, header.notes, steps)
    held = (name for name in ("points", "outvoted") if f"omitted.{name}" in arrays)
    omitted = Omitted(**{name: arrays[f"omitted.{name}"] for name in held})
    if not np.isin(omitted.outvoted, np.arange(len(scan.points))).all():
        raise ValueError("it names points that do not exist")
    untrimmed = tuple(_mesh(arrays, f"untrimmed.{number}") for number in range(header.untrimmed))
    inputs = tuple(map(Path, header.inputs))
    original = _original(arrays) if header.run.fill_only else None
    return Record(
        scan, estimate, header.run, crs, inputs, omitted, untrimmed, original, header.uniform_reach
    )


def _original(arrays: dict[str, np.ndarray]) -> Original:
    others = (arrays.get(f"original.{name}") for name in OF_ORIGINAL[1:])
    original = Original(arrays["original.points"], *others)
    if original.faces is not None:
        _check_faces(original.faces, original.points)
    return original


def _mesh(arrays: dict[str, np.ndarray], name: str) -> Mesh:
    vertices, faces = _unpack(arrays[f"{name}.vertices"]), _unpack(arrays[f"{name}.faces"])
    _check_faces(faces, vertices)
    return Mesh(vertices.view("<f4"), faces, arrays[f"{name}.confidence"].reshape(len(vertices)))


def _check_faces(faces: np.ndarray, vertices: np.ndarray) -> None:
    if not 0 <= faces.min() <= faces.max() < len(vertices):  # kernels do not check indices
        raise ValueError("its faces name vertices that do not exist")


def _pack(rows: np.ndarray) -> np.ndarray:
    """(n, 3) 32-bit values as (4, 3, n) bytes of their steps from row to row, which is lossless.

    Neighbouring rows are alike, so the high bytes are nearly constant and compress to little.
    """
    columns = rows.T.copy().view("<i4")
    columns[:, 1:] = np.diff(columns)
    return np.moveaxis(columns[..., None].view(np.uint8), 2, 0)


def _unpack(planes: np.ndarray) -> np.ndarray:
    return planes.T.copy().view("<i4").reshape(-1, 3).cumsum(axis=0, dtype="<i4")
