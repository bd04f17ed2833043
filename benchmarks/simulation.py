"""Whether exported objects stand in MuJoCo, how wide they are, and what exporting takes.

python benchmarks/simulation.py SCAN_OR_CASE...

A case is a folder with a scan.ply of things on a table at height zero, and a truth.npz whose
`points` cover the true surfaces.
"""

import argparse
import tempfile
import time
from pathlib import Path

import mujoco
import numpy as np

import amodal
from amodal.geometry.components import clusters

HEADINGS = np.linspace(0, np.pi, 18, endpoint=False)


def widths(points: np.ndarray) -> np.ndarray:
    return np.ptp(points[:, :2] @ [np.cos(HEADINGS), np.sin(HEADINGS)], axis=0)


def width_errors(result: amodal.Result, truth: np.ndarray) -> list[float]:
    """For each true object, the mean over the headings, against the nearest that was found."""
    truth = truth[truth[:, 2] > 0.002]
    labels, errors = clusters(truth, 0.015), []
    found = [thing.best.vertices for thing in result.objects()]
    for label in np.flatnonzero(np.bincount(labels) > 30):
        true = truth[labels == label]
        nearest = min(found, key=lambda own: np.linalg.norm(own.mean(0) - true.mean(0)))
        errors.append(np.abs(widths(nearest) / widths(true) - 1).mean())
    return errors


def movements(path: Path) -> np.ndarray:
    """Of each free body in two seconds."""
    model = mujoco.MjModel.from_xml_path(str(path))
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, round(2 / model.opt.timestep))
    return np.linalg.norm((data.qpos - model.qpos0).reshape(-1, 7)[:, :3], axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scans", type=Path, nargs="+")
    moved, errors = [], []
    for path in parser.parse_args().scans:
        is_case = (path / "truth.npz").exists()
        result = amodal.complete(path / "scan.ply" if is_case else path, samples=0)
        with tempfile.TemporaryDirectory() as folder:
            start = time.process_time()
            result.export(Path(folder, "scene.xml"))
            seconds = time.process_time() - start
            moved += list(own := movements(Path(folder, "scene.xml")))
        if is_case:
            errors += width_errors(result, np.load(path / "truth.npz")["points"])
        print(f"{path}: {seconds:.1f} s; objects moved {np.round(1000 * own, 1)} mm", flush=True)
    print(f"{np.less(moved, 0.01).sum()} of {len(moved)} objects moved under 1 cm.")
    if errors:
        print(
            f"The widths of {len(errors)} true objects are off by {np.median(errors):.1%} (median)."
        )


if __name__ == "__main__":
    main()
