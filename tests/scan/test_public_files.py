import csv
import re

import numpy as np

from amodal.scan import level, read


def manifest(folder):
    with (folder / "manifest.csv").open() as file:
        return list(csv.DictReader(file))


def test_every_format_sample_gives_its_count_and_bounds(data):
    for row in manifest(data / "formats"):
        points = read(data / "formats" / row["file"]).points
        bounds = [[float(row[f"{end}_{axis}"]) for axis in "xyz"] for end in ("min", "max")]
        assert len(points) == int(row["points"]), row["file"]
        found = [points.min(axis=0), points.max(axis=0)]
        np.testing.assert_allclose(found, bounds, rtol=0, atol=1e-5, err_msg=row["file"])


def test_every_real_scan_with_a_floor_gives_its_up(data):
    for row in manifest(data / "scans"):
        scan = read(data / "scans" / row["file"])
        flying = re.findall(r"([\d,]+) flying pixels", " ".join(scan.source.notes)) or ["0"]
        assert len(scan.points) + int(flying[0].replace(",", "")) == int(row["points"]), row["file"]
        found, truth = level(scan).findings, np.array(row["up_vector"].split(), float)
        if row["file"].startswith("bunny"):
            assert found.up_from == "convention"
        else:
            assert found.up @ truth / np.linalg.norm(truth) > np.cos(np.radians(3)), row["file"]
