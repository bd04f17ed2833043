"""Fine-tune the shipped model on your own meshes, and score it on some that it has not met.

python examples/train_on_meshes.py           # on generated pipe stands
python examples/train_on_meshes.py meshes    # a folder with train/ and test/ in it

Meshes are in metres with +Z up, or else add --units and --up to both commands below. The model
goes to out/own.safetensors, and an earlier one there is not replaced.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
from trimesh.creation import box, cylinder
from trimesh.util import concatenate

MODEL = "out/own.safetensors"
MINUTES = 5  # enough to see it work; give it longer for a model to keep


def generated_meshes():
    """A pipe on two posts, in many sizes: nothing like the furniture that the model knows."""
    folder, rng = Path("out/pipes"), np.random.default_rng(0)
    for split, count in {"train": 24, "test": 4}.items():
        (folder / split).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            length, height, radius = rng.uniform((0.8, 0.4, 0.08), (1.6, 1.0, 0.2))
            pipe = cylinder(radius, segment=[(0, 0, height), (length, 0, height)])
            places = 0.15 * length, 0.85 * length
            posts = [box(bounds=[(x - 0.04, -0.1, 0), (x + 0.04, 0.1, height)]) for x in places]
            concatenate([pipe, *posts]).export(folder / split / f"{number}.ply")
    return folder


def amodal(*arguments):
    if status := subprocess.call([sys.executable, "-m", "amodal", *map(str, arguments)]):
        sys.exit(status)


def main(folder):
    amodal("train", folder / "train", "-o", MODEL, "--minutes", MINUTES)
    models = "--model", "shipped", "--model", MODEL
    amodal("evaluate", folder / "test", "--protocol", "objects", *models)
    print(f"To use it: amodal complete SCAN -o DIR --model {MODEL}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else generated_meshes())
