"""The input as it came, which a result with `fill_only` hands back untouched."""

from dataclasses import dataclass

import numpy as np

from amodal.scan import Scan


@dataclass(frozen=True, eq=False)
class Original:
    """In the scan's own frame and units."""

    points: np.ndarray
    colors: np.ndarray | None = None
    normals: np.ndarray | None = None
    faces: np.ndarray | None = None
    las: np.ndarray | None = None  # a LAS or LAZ file's bytes, for the fields that a scan lacks

    @classmethod
    def of(cls, scan: Scan) -> "Original":
        paths = scan.source.paths
        is_las = scan.source.format == "LAS" and len(paths) == 1 and paths[0].is_file()
        las = np.fromfile(paths[0], np.uint8) if is_las else None
        return cls(scan.points, scan.colors, scan.normals, scan.faces, las)
