"""Record3D's .r3d export, which is a zip archive, once it is unpacked."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from amodal.scan.depth.calibration import load_document, parse_intrinsics
from amodal.scan.depth.intrinsics import Intrinsics, Size
from amodal.scan.formats.guard import library_errors
from amodal.scan.recordings.poses import LOST, OPENGL, pose_of
from amodal.scan.recordings.recording import Recording, Shot, existing, naming, numbered
from amodal.scan.scan import Source

DESCRIPTION = "an unpacked .r3d of Record3D (metadata and rgbd/)"


def matches(folder: Path) -> bool:
    return (folder / "metadata").is_file() and (folder / "rgbd").is_dir()


def read(folder: Path, camera: Intrinsics | None) -> Recording:
    with naming(folder / "metadata"), library_errors("Record3D metadata"):
        metadata = load_document(folder / "metadata")
        size = float(metadata["w"]), float(metadata["h"])  # of the pictures, as the intrinsics are
        rows = np.array(metadata.get("poses", []), float).reshape(-1, 7)
        if (rows == rows[:1]).all():  # the front camera is not tracked: its poses are all alike
            rows = rows[:1]
        poses = {at: OPENGL.to_opencv(pose_of(row[4:], row[:4])) for at, row in enumerate(rows)}
        first = parse_intrinsics(metadata["K"])
        own = dict(enumerate(map(parse_intrinsics, metadata.get("perFrameIntrinsicCoeffs", []))))
    shots = [
        Shot(
            path,
            poses.get(number, LOST),
            camera or replace(own.get(number, first), size=size),
            existing(path.with_suffix(".jpg")),
            existing(path.with_suffix(".conf")),
            usual_scale=1.0,
        )
        for number, path in numbered(folder / "rgbd", ".depth").items()
    ]
    return Recording(
        Source(format="Record3D"),
        shots,
        read_depth=partial(_unpack, kind="<f4", picture=size),
        read_confidence=partial(_unpack, kind="u1", picture=size),
    )


def _unpack(path: Path, kind: str, picture: Size) -> np.ndarray:
    """Bare rows of pixels, in the pictures' proportions; older files do not state their size."""
    import lzfse

    with library_errors("LZFSE"):
        values = np.frombuffer(lzfse.decompress(path.read_bytes()), kind)
        return values.reshape(-1, round((len(values) * picture[0] / picture[1]) ** 0.5))
