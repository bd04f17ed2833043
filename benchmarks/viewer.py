"""Processor time that the viewer takes on the demo room's result, repeated forty times.

python benchmarks/viewer.py [--serve]
"""

import argparse
import resource
import time
from dataclasses import replace

import numpy as np

import amodal
from amodal.result.estimate import Mesh, Volume
from amodal.scenes import demo_scene
from amodal.view.display import Display, Selection

ROOMS = (8, 5, 1)


def repeated(result: amodal.Result) -> amodal.Result:
    scan, estimate = result.record.scan, result.record.estimate
    volume, count = estimate.volume, np.prod(ROOMS)
    shifts = np.argwhere(np.ones(ROOMS))[:, None] * volume.known.shape * volume.spacing

    def places(points: np.ndarray) -> np.ndarray:
        return (points + shifts.astype(points.dtype)).reshape(-1, 3)

    def mesh(one: Mesh) -> Mesh:
        faces = one.faces + len(one.vertices) * np.arange(count, dtype=np.int32)[:, None, None]
        return Mesh(places(one.vertices), faces.reshape(-1, 3), np.tile(one.confidence, count))

    fields = (np.tile(field, ROOMS) for field in (volume.surface, volume.inside, volume.known))
    estimate = replace(
        estimate,
        best=mesh(estimate.best),
        samples=tuple(map(mesh, estimate.samples)),
        volume=Volume(volume.origin, volume.spacing, *fields),
    )
    scan = replace(scan, points=places(scan.points), sensors=places(scan.sensors))
    return amodal.Result(replace(result.record, scan=scan, estimate=estimate))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--serve", action="store_true", help="then keep it up, to try by hand")
    given, scene = parser.parse_args(), demo_scene()
    room = amodal.complete(amodal.Scan(scene.scan, sensors=scene.sensors), samples=2)
    room.show(port=0, block=False).close()  # compiles
    result = repeated(room)
    print(result)

    def timed(name, action, *arguments):
        started = time.process_time()
        outcome = action(*arguments)
        print(f"{name:16}{time.process_time() - started:5.1f} s")
        return outcome

    with timed("start", lambda: result.show(block=False)) as viewer:
        display = Display(result)
        timed("confidence", display.mesh, Selection(least_confidence=0.5))
        timed("another sample", display.mesh, Selection(completion=1))
        timed("other walls", display.mesh, Selection(cut=1))
        timed("close-up", display.mesh, Selection(close_up=(10, 10)))
        timed("scan", display.scan, Selection())
        print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB at most")
        if given.serve:
            viewer.wait()


if __name__ == "__main__":
    main()
