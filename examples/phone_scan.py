"""Complete a phone's scan of a room, and save a light mesh for a 3D viewer.

python examples/phone_scan.py             # on a generated scan
python examples/phone_scan.py room.ply    # or GLB, OBJ, LAS and so on, as your app exports it

The results go to out/phone, and replace those of an earlier run.
"""

import sys
from pathlib import Path

import numpy as np
import trimesh

import amodal
from amodal.scenes import demo_scene

OUTPUT = Path("out/phone")


def generated_scan():
    """A cloud with Y up, as phones have it, and nothing on where the phone was."""
    x, y, z = demo_scene().scan.T
    path = OUTPUT / "generated.ply"
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.PointCloud(np.column_stack([x, z, -y])).export(path)
    return path


def main(path):
    # Up is found from the floor. If your app exports another unit than metres, add units="cm".
    result = amodal.complete(path, samples=0, min_confidence=0.5, max_faces=100_000)
    result.save(OUTPUT, overwrite=True, format="glb")

    scan, best = result.report["scan"], result.report["best"]
    print(f"Units: {scan['units']}. Up: {[round(part, 2) for part in scan['up']]}.")
    print(f"Of {best['area_m2']:.1f} square metres, {best['guessed_m2']:.1f} are guessed.")
    for view in result.next_views(2):
        print(f"Scanning from {view.position.round(1)} should show {view.gain:.1f} of those.")
    print(f"See {OUTPUT / 'preview.png'} and {OUTPUT / 'completed.glb'}.")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else generated_scan())
