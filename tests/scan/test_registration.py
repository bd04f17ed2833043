from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import amodal
from amodal import InputError, Scan
from amodal.scan.registration.lining_up import lined_up
from amodal.scenes.raster import cast
from amodal.scenes.scanning.scanners import sweep_rays

BOXES = [
    [[0, 0, 0], [5, 4, 2.5]],
    [[0.2, 0.3, 0], [2, 1.1, 0.8]],
    [[3.2, 2.4, 0.6], [4.4, 3.2, 0.75]],
    [[0, 2.6, 0], [0.5, 3.6, 1.9]],
]


def sweep(eye, seed):
    rng = np.random.default_rng(seed)
    rays = sweep_rays(12_000, (-1.0, 1.2), None, rng)
    triangles = np.vstack([trimesh.creation.box(bounds=box).triangles for box in BOXES])
    reach = cast(triangles, np.array(eye), rays)[0] + rng.normal(0, 0.004, len(rays))
    return Scan(eye + rays * reach[:, None], sensors=eye)


@pytest.fixture(scope="module")
def sweeps():
    return sweep([1.5, 2, 1.5], 0), sweep([3.6, 1.2, 1.3], 1)


def displaced(scan, degrees, shift):
    turn = Rotation.from_rotvec(degrees, degrees=True)
    return Scan(turn.apply(scan.points) + shift, sensors=turn.apply(scan.sensors) + shift)


@pytest.mark.parametrize(
    ("degrees", "shift", "sensors"),
    [
        ([0, 0, 40], [2, 0, 0], False),
        ([0, 0, -40], [0, 2, 0], True),
        ([0, 0, 0], [0.25, 0, 0], False),
        ([70, -110, 30], [1, 2, 0], True),
    ],
)
def test_sweeps_apart_are_refused_and_can_be_aligned(sweeps, degrees, shift, sensors):
    scans = [sweeps[0], displaced(sweeps[1], degrees, shift)]
    scans = scans if sensors else [replace(each, sensors=None) for each in scans]
    if not any(degrees[:2]):
        with pytest.raises(InputError, match=r"does not line up.*--align"):
            amodal.merge(scans, check=True)
    first, second = lined_up(scans, align=True)
    assert first is scans[0] and "to line up" in second.source.notes[-1]
    assert np.linalg.norm(second.points - sweeps[1].points, axis=1).max() < 0.005
    assert not sensors or np.allclose(second.sensors, sweeps[1].sensors, atol=0.005)


def test_scans_that_share_a_frame_pass_however_little_they_overlap(sweeps):
    one, other = (each.points for each in sweeps)
    ball = np.array(trimesh.creation.icosphere(4).vertices)
    for scans in (
        sweeps,
        (Scan(one), Scan(other)),
        (Scan(one[one[:, 0] < 2.6]), Scan(other[other[:, 0] > 2.4])),
        (Scan(one), Scan(other + np.array([5.1, 0, 0]))),  # the same room next door
        (Scan(ball[ball[:, 0] < 0.1]), Scan(ball[ball[:, 0] > -0.1])),
        (Scan(one), Scan(ball / 3 + [2.5, 2, 1])),  # a thing that only one of them saw
        (Scan(one[one[:, 2] < 0.02]), Scan(other[other[:, 2] < 0.02])),
        (Scan(one, sensors=[9, 9, 1]), Scan(other, sensors=[9, 9, 1])),  # a wrong --sensor
    ):
        assert len(list(lined_up(scans, align=False))) == 2


def test_scans_of_different_things_are_not_aligned(sweeps):
    ball = Scan(np.array(trimesh.creation.icosphere(4).vertices))
    with pytest.raises(InputError, match="could not be aligned"):
        amodal.merge([sweeps[0], ball], align=True)
