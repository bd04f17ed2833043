"""OFF. Parsed here: trimesh drops its colours and normals."""

import re
from itertools import chain
from pathlib import Path

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.collector import Collector
from amodal.scan.formats import rows
from amodal.scan.formats.meshes import polygons
from amodal.scan.scan import Scan, Source


def read(path: Path, collector: Collector) -> Scan:
    limits.check_bytes(path.stat().st_size)
    with rows.open_text(path) as file:
        lines = filter(None, (line.partition("#")[0].strip() for line in file))
        keyword = re.fullmatch(r"(?:ST)?(C?)(N?)OFF(.*)", next(lines, ""))
        if not keyword:
            raise InputError("it is not an OFF file: it does not begin with 'OFF'")
        counts = [*(keyword[3] or next(lines, "")).split(), "", ""]  # ModelNet writes "OFF8 6 12"
        vertices = rows.whole(counts[0], "the vertex count")
        faces = rows.whole(counts[1], "the face count")
        width = 3 + 3 * len(keyword[1] + keyword[2])
        tables = rows.text_rows(lines, vertices, width, "vertices")
        table = np.concatenate(list(chain([np.empty((0, width))], tables)))
        face_lines = rows.take_lines(lines, faces, "faces", 0, faces)
    corners, sizes = polygons.flatten(polygons.face_corners(line.split()) for line in face_lines)
    colors, normals = table[:, -3:] if keyword[1] else None, table[:, 3:6] if keyword[2] else None
    painted = None if keyword[1] else _face_colors(face_lines, sizes)
    return polygons.mesh(
        table[:, :3], colors, normals, corners, sizes, painted, Source(format="OFF")
    )


def _face_colors(lines: list[str], sizes: np.ndarray) -> np.ndarray | None:
    """One for each corner, if every face has a colour after its corners."""
    rests = [line.split()[1 + size :] for line, size in zip(lines, sizes.tolist(), strict=True)]
    if not rests or min(map(len, rests)) < 3:
        return None
    return rows.parse_table([" ".join(rest) for rest in rests], range(3)).repeat(sizes, axis=0)
