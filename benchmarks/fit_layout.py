"""Fit the networks of `scan.alignment.perceptron` to generated scenes, and save them.

python benchmarks/fit_layout.py [--count 1500]

"up" learns by a softmax over each scan's candidate directions. Its features know nothing of the
file's axes, so its scores are log likelihoods, to which a prior is added. "feet" learns to tell a
room in feet from any scan in metres.
"""

import argparse

import numpy as np
import safetensors.numpy
import torch
from scipy.spatial.transform import Rotation
from site_scans import FOOT, KINDS, Case, draw_case, draw_view, generator

from amodal.scan.alignment.perceptron import WEIGHTS
from amodal.scan.alignment.priors import Prior
from amodal.scan.alignment.up import candidates
from amodal.scan.preprocess.cleaning import clean
from amodal.scan.preprocess.feet import features_in_feet

SEED = 1  # `python benchmarks up` measures on another
NETWORKS, HIDDEN, EPOCHS, BATCH = 4, 48, 40, 256
LARGE = ("houses", "halls", "façades", "tunnels", "streets")
RIGHT = np.cos(np.radians(4))


def summary(case: Case, scale: float = 1.0):
    """The scan's surfels, and some of its sensors."""
    cleaned, sensors = clean(case.scan, scale), case.scan.sensors
    sensors = np.empty((0, 3)) if sensors is None else np.atleast_2d(sensors)[::50]
    return cleaned.surfels, cleaned.centred(sensors)


def up_example(case: Case, surfels, sensors, prior: Prior):
    """The candidates' features, their prior costs and which are right."""
    directions, features = candidates(surfels, prior, sensors)
    costs = [0 if prior.forward is None else prior.cost(up) for up in directions]
    return features, np.array(costs), directions @ case.up > RIGHT


def any_convention(rng: np.random.Generator) -> Prior:
    """+Z is always a candidate. A tilted one beside it shows how a wrong convention looks."""
    angles = rng.uniform(5, 60) * (rng.random() < 0.5), rng.uniform(0, 360)
    return Prior(Rotation.from_euler("xz", angles, degrees=True).apply([0, 0, 1]))


def examples(count: int):
    ups, feet = [], []
    for index in range(count):
        rng = generator(SEED, "conventions", index)
        for kind in KINDS:
            case = draw_case(SEED, kind, index)
            # Large places at other sizes are more of what feet might be mistaken for.
            scales = [1 / FOOT] if "rooms" in kind else rng.uniform(0.8, 1.6, int(kind in LARGE))
            for scale in (1, *scales):
                surfels, sensors = summary(case, scale)
                if scale == 1 or rng.random() < 0.2:  # up is found before units are judged
                    ups.append(up_example(case, surfels, sensors, any_convention(rng)))
                if (features := features_in_feet(surfels, case.up, sensors)) is not None:
                    feet.append((features, scale == 1 / FOOT))
        for view in (draw_view(SEED, 3 * index + offset) for offset in range(3)):
            prior = Prior(np.array(view.scan.source.up), np.array(view.scan.source.forward))
            ups.append(up_example(view, *summary(view), prior))
    return [example for example in ups if example[2].any()], feet


def fit_up(found: list) -> dict[str, np.ndarray]:
    features, costs, right = (
        torch.nn.utils.rnn.pad_sequence([torch.tensor(row).float() for row in rows], True, fill)
        for rows, fill in zip(zip(*found, strict=True), (torch.nan, 1e4, 0), strict=True)
    )

    def loss(scores, rows):
        logs = (scores - costs[rows]).log_softmax(1)
        return -logs.masked_fill(right[rows] == 0, -1e4).logsumexp(1).mean()

    return fit("up", features, loss)


def fit_feet(found: list) -> dict[str, np.ndarray]:
    features, labels = (torch.tensor(np.array(rows)).float() for rows in zip(*found, strict=True))
    cross_entropy = torch.nn.BCEWithLogitsLoss()
    return fit("feet", features, lambda scores, rows: cross_entropy(scores, labels[rows]))


def fit(name: str, features: torch.Tensor, loss) -> dict[str, np.ndarray]:
    """Several networks side by side, with the features' scaling folded into their weights."""
    every = features.flatten(0, -2)
    every = every[every[:, 0].isfinite()]
    mean, spread = every.mean(0), every.std(0) + 0.05
    scaled = ((features - mean) / spread).nan_to_num()
    networks = [fit_one(scaled, loss, seed) for seed in range(NETWORKS)]
    hidden = torch.cat([network[0].weight for network in networks]).T / spread[:, None]
    weights = {
        "hidden": hidden,
        "bias": torch.cat([network[0].bias for network in networks]) - mean @ hidden,
        "output": torch.cat([network[2].weight[0] for network in networks]) / NETWORKS,
    }
    return {f"{name}.{part}": each.detach().contiguous().numpy() for part, each in weights.items()}


def fit_one(features: torch.Tensor, loss, seed: int) -> torch.nn.Sequential:
    torch.manual_seed(seed)
    network = torch.nn.Sequential(
        torch.nn.Linear(features.shape[-1], HIDDEN),
        torch.nn.Tanh(),
        torch.nn.Linear(HIDDEN, 1, bias=False),
    )
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    steps = EPOCHS * -(-len(features) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(features)).split(BATCH):
            batch = features[rows]
            noisy = batch + 0.15 * torch.randn_like(batch)  # so that no one feature decides
            optimiser.zero_grad()
            loss(network(noisy)[..., 0], rows).backward()
            optimiser.step()
            schedule.step()
    return network


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=1500, help="scans of each kind")
    ups, feet = examples(parser.parse_args().count)
    safetensors.numpy.save_file(fit_up(ups) | fit_feet(feet), WEIGHTS)
