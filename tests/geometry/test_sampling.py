import numpy as np
import pytest

from amodal.geometry.meshes.sampling import even_weights, faces_by_area, random_weights

AREAS = np.array([0, 0.2, 3.7, 0, 0.05, 1.3])


def test_each_face_gets_its_share_to_within_a_point_and_exactly_on_average():
    offsets = (np.arange(100) + 0.5) / 100
    counts = [np.bincount(faces_by_area(AREAS.cumsum(), 0.5, o), minlength=6) for o in offsets]
    assert (np.abs(counts - 2 * AREAS) < 1).all()
    assert np.mean(counts, axis=0) == pytest.approx(2 * AREAS, abs=0.01)


@pytest.mark.parametrize(
    "weights", [even_weights(np.arange(20_000)), random_weights(20_000, np.random.default_rng(0))]
)
def test_weights_are_uniform_over_a_face(weights):
    corners = np.c_[weights, 1 - weights.sum(axis=1)]
    assert corners.min() >= 0
    assert (corners > 0.5).mean(axis=0) == pytest.approx([0.25] * 3, abs=0.01)
