"""Processor time that the viewer takes on the demo room's result, repeated forty times."""

from dataclasses import replace

import numpy as np
from measuring import Options, peak_gb, timed

import amodal
from amodal.estimate import Volume
from amodal.geometry.meshes.mesh import Mesh
from amodal.scenes import demo_scene
from amodal.view.display import Display, Selection


def repeated(result: amodal.Result, rooms: tuple[int, int, int]) -> amodal.Result:
    scan, estimate = result.record.scan, result.record.estimate
    volume, count = estimate.volume, np.prod(rooms)
    shifts = np.argwhere(np.ones(rooms))[:, None] * volume.known.shape * volume.spacing

    def places(points: np.ndarray) -> np.ndarray:
        return (points + shifts.astype(points.dtype)).reshape(-1, 3)

    def mesh(one: Mesh) -> Mesh:
        faces = one.faces + len(one.vertices) * np.arange(count, dtype=np.int32)[:, None, None]
        return Mesh(places(one.vertices), faces.reshape(-1, 3), np.tile(one.confidence, count))

    fields = (np.tile(field, rooms) for field in (volume.surface, volume.inside, volume.known))
    estimate = replace(
        estimate,
        best=mesh(estimate.best),
        samples=tuple(map(mesh, estimate.samples)),
        volume=Volume(volume.origin, volume.spacing, *fields),
    )
    scan = replace(scan, points=places(scan.points), sensors=places(scan.sensors))
    return amodal.Result(replace(result.record, scan=scan, estimate=estimate))


def controls(options: Options) -> None:
    scene = demo_scene()
    scan = amodal.Scan(scene.scan, sensors=scene.sensors)
    one = amodal.complete(scan, samples=2, device=options.device)
    one.show(port=0, block=False).close()  # compiles
    result = repeated(one, options.size((8, 5, 1), quick=(2, 1, 1)))
    print(result)
    start = timed(lambda: result.show(port=0, block=False))
    start.answer.close()
    print(f"{'start':16}{start}")
    display = Display(result)
    display.mesh(Selection(coloring="Where samples differ", completion=2))  # compiles
    changes = {
        "first picture": Selection(),
        "confidence": Selection(least_confidence=0.5),
        "another sample": Selection(completion=1),
        "spread": Selection(coloring="Where samples differ"),
        "other walls": Selection(cut=1),
        "close-up": Selection(close_up=(10, 10)),
    }
    for name, selection in changes.items():
        print(f"{name:16}{timed(display.mesh, selection)}")
    print(f"{'scan':16}{timed(display.scan, Selection())}")
    print(f"peak {peak_gb():.1f} GB")
