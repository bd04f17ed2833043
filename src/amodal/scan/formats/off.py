"""OFF. Parsed here: trimesh drops its colours and normals."""

import re
from itertools import chain
from pathlib import Path

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.collector import Collector
from amodal.scan.formats import polygons, rows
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
    corners = polygons.flatten(polygons.face_corners(line.split()) for line in face_lines)
    return Scan(
        table[:, :3],
        table[:, -3:] if keyword[1] else None,
        table[:, 3:6] if keyword[2] else None,
        faces=polygons.triangulate(*corners),
        source=Source(format="OFF"),
    )
