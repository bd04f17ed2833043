"""Fit the network that calibrates GPIS's confidence, on generated scenes.

    python benchmarks/fit_gpis.py MESHES [--scenes 72]

MESHES is a folder of training meshes, as for `amodal train`. The weights are written to
`gpis/surface/confidence.json`. Run it after any change to GPIS's surfaces or features.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from scipy import optimize
from scipy.spatial import KDTree

import amodal
from amodal.geometry.meshes.mesh import face_areas
from amodal.gpis.method import fit_scan
from amodal.gpis.surface import confidence
from amodal.scan import level
from amodal.scenes import SceneSettings, draw_scene, open_data

KINDS = ["object"] * 6 + ["tabletop"] * 3 + ["frames", "part", "holes"]
SETTINGS = SceneSettings(things=0.5, generated=0.2, faults=0.2)
MOST_POINTS = {"object": 7000, "part": 7000, "tabletop": 30_000, "frames": 12_000, "holes": 12_000}
QUERIES, OFF_SURFACE = 500, 0.2  # for each scene; and the share that is moved into the space around
TOLERANCES = np.array([0.025, 0.05, 0.1])  # metres, in a scene of a room's scale
HIDDEN, DECAY = 8, 3e-4
# A network that expects no error trims nothing, so the examples do not depend on the last fit.
TRUSTING = {"hidden": np.zeros((10, 1)), "hidden_bias": 0, "output": np.zeros(1), "output_bias": -9}


def scene_of(library, index):
    """A scene and its levelled scan. One in four keeps its sensor."""
    rng = np.random.default_rng([0, index])
    scene = draw_scene(library, rng, SETTINGS, KINDS[index % len(KINDS)])
    rows = np.sort(rng.permutation(len(scene.scan))[: MOST_POINTS[scene.kind]])
    sensors = None if scene.sensors is None or rng.random() > 0.25 else scene.sensors[rows]
    return scene, level(amodal.Scan(scene.scan[rows], sensors=sensors), "m", "+z")


def examples_of(scene, scan):
    """Queries on and around the guessed surface, and whether the truth is near each."""
    rng, tolerances = np.random.default_rng(0), TOLERANCES * scene.voxel_scale
    mesher, _ = fit_scan(scan, tolerances[1], TRUSTING)
    found = mesher.mesh(None)
    areas = np.bincount(found.faces[:, 0], face_areas(found.vertices, found.faces))
    at = found.vertices[rng.choice(len(areas), 40 * QUERIES, p=areas / areas.sum())]
    at = at[mesher.distance.tree.query(at, eps=0.1)[0] > tolerances[0]]
    # Floors and walls are most of what is guessed, and would drown the rest.
    support = confidence.plane_support(mesher.uncertainty, at, np.zeros(len(at)))
    at = at[np.argsort(rng.exponential(size=len(at)) * (0.05 + support))[:QUERIES]]
    moved = rng.random((len(at), 1)) < OFF_SURFACE
    at = at + moved * rng.normal(size=at.shape) * mesher.gaps(at)[:, None] / 2
    at = at.clip(*mesher.distance.box)
    means = mesher.distance.field.mean(at) * moved[:, 0]
    truth = KDTree(scene.points, balanced_tree=False)
    errors = truth.query(scan.frame.to_scan(at))[0]
    return {
        "features": confidence.features(mesher.uncertainty, at, means),
        "means": means[:, None],
        "gaps": mesher.gaps(at)[:, None],
        "spacing": np.full((len(at), 1), mesher.distance.spacing),
        "tolerances": np.tile(tolerances, (len(at), 1)),
        "right": errors[:, None] < tolerances,
    }


def predict(logs, examples):
    scales = confidence.error_scales(logs[:, None], examples["gaps"], examples["spacing"])
    return confidence.near_surface(examples["means"], scales, examples["tolerances"])


def fit(examples):
    """The likeliest weights, with a little decay."""
    features = examples["features"]
    count, width = features.shape

    def unpack(flat):
        hidden, bias, output, last = np.split(flat, np.cumsum([width * HIDDEN, HIDDEN, HIDDEN]))
        layers = {"hidden": hidden.reshape(width, HIDDEN), "hidden_bias": bias}
        return layers | {"output": output, "output_bias": last}

    def losses(logs):
        right = predict(logs, examples).clip(1e-4, 1 - 1e-4)
        return -np.log(np.where(examples["right"], right, 1 - right)).mean(1) / count

    def cost(flat):
        weights = unpack(flat)
        logs = confidence.log_factors(features, weights)
        loss = losses(logs)
        pull = (losses(logs + 1e-6) - loss) / 1e-6
        hidden = np.tanh(features @ weights["hidden"] + weights["hidden_bias"])
        inner = np.outer(pull, weights["output"]) * (1 - hidden**2)
        slope = np.r_[(features.T @ inner).ravel(), inner.sum(0), pull @ hidden, pull.sum()]
        return loss.sum() + DECAY * flat @ flat, slope + 2 * DECAY * flat

    start = np.random.default_rng(0).normal(0, 0.3, (width + 2) * HIDDEN + 1)
    options = {"maxiter": 120}
    return unpack(optimize.minimize(cost, start, jac=True, method="L-BFGS-B", options=options).x)


def calibration(weights, examples):
    """Expected calibration error, mean confidence and share that is right, on guessed surface."""
    logs = confidence.log_factors(examples["features"], weights)
    guessed = (examples["gaps"] > 1.5 * examples["tolerances"]) & (examples["means"] == 0)
    said, right = predict(logs, examples)[guessed], examples["right"][guessed]
    error = np.abs(np.bincount((10 * said).astype(int), said - right)).sum() / len(said)
    return f"error {error:.3f}, confidence {said.mean():.2f}, right {right.mean():.2f}"


def joined(parts):
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def fit_and_save(parts):
    """`parts` are the examples of scenes 0, 1, 2 and so on."""
    rounds = np.arange(len(parts)) // len(KINDS) % 2
    halves = [
        fit(joined([p for p, r in zip(parts, rounds, strict=True) if r != h])) for h in (0, 1)
    ]
    for kind in dict.fromkeys(KINDS):
        for half, weights in enumerate(halves):
            own = [i for i in np.flatnonzero(rounds == half) if KINDS[i % len(KINDS)] == kind]
            print(f"{kind:9} held out:", calibration(weights, joined([parts[i] for i in own])))
    weights = {name: array.round(4).tolist() for name, array in fit(joined(parts)).items()}
    Path(confidence.__file__).with_suffix(".json").write_text(json.dumps(weights) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("meshes", type=Path)
    parser.add_argument("--scenes", type=int, default=72)
    arguments = parser.parse_args()
    library = open_data(arguments.meshes, generated=12).library
    fit_and_save([examples_of(*scene_of(library, index)) for index in range(arguments.scenes)])


if __name__ == "__main__":
    main()
