"""Where a warm completion's time goes, and what asking about it and writing it then cost."""

import tempfile
import time
from collections import Counter
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from inputs import chair, room
from measuring import Options, timed

import amodal
from amodal.options import FORMATS


def completed(points: np.ndarray, method: str, options: Options) -> tuple[amodal.Result, Counter]:
    """The result, and the seconds in each stage that it reported.

    The last stage also holds what follows the method: the fine detail, and trimming.
    """
    marks = [("Levelling", time.perf_counter())]

    def mark(stage: str, _: float) -> None:
        marks.append((stage, time.perf_counter()))

    samples = options.size(5, quick=1)
    result = amodal.complete(points, method, samples, device=options.device, progress=mark)
    mark("", 1)
    seconds = Counter()
    for (stage, start), (_, end) in pairwise(marks):
        seconds[stage] += end - start
    return result, seconds


def uses(result: amodal.Result, count: int, folder: Path) -> dict[str, float]:
    """Each use comes first to a result of its own, so it pays for whatever it has to build."""
    low, high = result.best.vertices.min(axis=0), result.best.vertices.max(axis=0)
    positions = np.random.default_rng(0).uniform(low, high, (count, 3))
    few = positions[: count // 100]
    actions = {
        "Surfaces, with observed": lambda new: (new.best, new.samples),
        f"probability, {count:,} points": lambda new: new.probability(positions),
        f"state, {count:,} points": lambda new: new.state(positions),
        f"distance, {len(few):,} points": lambda new: new.distance(few),
        f"collision, {len(few):,} spheres": lambda new: new.collision(few, 0.1),
        "next_views": lambda new: new.next_views(),
        "preview": lambda new: new.preview(),
        "save": lambda new: new.save(folder / "out", overwrite=True),
        "load": lambda _: amodal.load(folder / "out"),
    }
    return {name: timed(do, amodal.Result(result.record)).wall for name, do in actions.items()}


def stages(options: Options) -> None:
    scans = options.size({"chair": chair, "room": room}, quick={"chair": chair})
    columns = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, make in scans.items():
            points = make(options)
            for method in ("cgca", "gpis"):
                for _ in range(options.size(2, quick=1)):  # the first loads modules and kernels
                    result, seconds = completed(points, method, options)
                    later = uses(result, options.size(100_000, quick=1000), Path(folder))
                columns[f"{name}, {method}"] = {**seconds, **later}
    labels = dict.fromkeys(label for column in columns.values() for label in column)
    print(f"{'milliseconds':30}", *(f"{name:>12}" for name in columns))
    for label in sorted(labels, key=lambda label: label in later):
        cells = (f"{1000 * c[label]:12.0f}" if label in c else 12 * " " for c in columns.values())
        print(f"{label:30}", *cells)


def writing(options: Options) -> None:
    import open3d

    result = amodal.complete(room(options), samples=0, device=options.device)
    best, vectors = result.best, open3d.utility.Vector3dVector
    ours = best.to_trimesh()
    theirs = open3d.geometry.TriangleMesh(
        vectors(ours.vertices), open3d.utility.Vector3iVector(ours.faces)
    )
    theirs.vertex_colors = vectors(best.colors / 255)
    open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
    print(f"{len(best.faces):,} faces, in ms: amodal, Open3D and trimesh")
    with tempfile.TemporaryDirectory() as folder:
        for format in FORMATS:
            if format == "stl":  # Open3D refuses it without them
                theirs.compute_triangle_normals()
            writers = [partial(result.save, overwrite=True)]
            if format not in ("las", "laz"):
                writers += [partial(open3d.io.write_triangle_mesh, mesh=theirs), ours.export]
            path = f"{folder}/mesh.{format}"
            times = (timed(write, path, repeats=options.repeats).wall for write in writers)
            print(f"{format:4}", *(f"{1000 * seconds:8.0f}" for seconds in times), flush=True)
