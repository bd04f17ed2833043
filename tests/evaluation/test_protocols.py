import json

import numpy as np
import pytest
import trimesh
from typer.testing import CliRunner

from amodal.cli import app
from amodal.errors import InputError
from amodal.evaluation import report
from amodal.evaluation.accumulator import Accumulator
from amodal.evaluation.cases import Case, object_case, real_case, room_case
from amodal.evaluation.contenders import Attempt, Folder, Method
from amodal.evaluation.metrics import Cloud
from amodal.evaluation.protocols import Protocol, ProtocolCondition, protocol_of
from amodal.evaluation.run import Row, evaluate
from amodal.evaluation.shapes import Shape
from amodal.result.files.writers import write_ply
from amodal.result.surface import Surface
from amodal.scenes import Truth, open_data
from amodal.scenes.pieces import sample_surface


def box(low, high):
    return trimesh.creation.box(bounds=[low, high])


def amodal(*words):
    return CliRunner().invoke(app, ["evaluate", *map(str, words)], catch_exceptions=False)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def room(rng):
    """A cube of 6 m² that floats over a floor of 16 m²."""
    floor = np.array([[0, 0, 0], [4, 0, 0], [4, 4, 0], [0, 4, 0]])[[[0, 1, 2], [0, 2, 3]]]
    return Truth(
        "room",
        [sample_surface(box((1, 1, 1), (2, 2, 2)).triangles, rng)],
        [sample_surface(floor, rng)],
    )


@pytest.fixture
def meshes(tmp_path):
    (tmp_path / "meshes/sofa").mkdir(parents=True)
    box((0, 0, 0), (0.8, 0.4, 0.4)).export(tmp_path / "meshes/sofa/a.ply")
    return tmp_path / "meshes"


@pytest.mark.parametrize("rate", [0.2, 0.8, 1])
def test_rooms_keep_their_rate_density_and_noise(room, rng, rate):
    case = room_case(room, rate, None, False, rng)
    on_floor = case.scan[:, 2] < 0.5
    cube, floor = (~on_floor).sum() / (6 * 219), on_floor.sum() / (16 * 219)
    assert rate - 0.06 < cube < max(rate + 0.08, 0.7)
    assert max(rate, 0.8) - 0.03 < floor < max(rate, 0.8) + 0.06
    assert case.scan[on_floor, 2].std() == pytest.approx(0.01, rel=0.05)
    assert case.count == 22 * 875


def test_synthetic_rooms_have_their_own_constants(room, rng):
    case = room_case(room, 0.5, None, True, rng)
    heights = case.scan[case.scan[:, 2] < 0.5, 2] / case.unit
    assert len(case.scan) == 10_000 and heights.std() == pytest.approx(0.005, rel=0.05)


@pytest.mark.parametrize("length", [0.1, 3])
def test_objects_show_a_ball_of_half_a_unit(rng, length):
    case = object_case(
        sample_surface(box((0, 0, 0), length * np.array([1, 0.5, 0.5])).triangles, rng), rng
    )
    truth, scan = ((points - case.origin) / case.unit for points in (case.truth, case.scan))
    assert np.abs(truth).max(axis=0) == pytest.approx([1, 0.5, 0.5], abs=1e-4)
    assert len(scan) == 1024 and 0.7 < np.ptp(scan, axis=0).max() <= 1


def test_a_perfect_object_scores_as_the_papers_table_3_allows(rng):
    """For sofas it gives TMD from 7.44 and UHD from 8.00 to 11.40, which fixes both scales."""
    sofa = box((0, 0, 0), (2, 0.8, 0.7))
    case, scores = object_case(sample_surface(sofa.triangles, rng), rng), Accumulator(objects=True)
    figures = scores.add("sofa", case, [Shape(sofa.vertices, sofa.faces)] * 11, 0)

    def printed(objects):
        rows = [Row("perfect", "sofa", figures, scores.cases, {})]
        headings, _, cells = report.table(Protocol("any", "class", (), 10, objects), rows)
        return dict(zip(map(str.strip, headings.split("|")), cells.split("|"), strict=True))

    tmd = float(printed(objects=True)["TMD ×10²"])
    assert 0.744 < tmd < 7.44
    assert 5 < float(printed(objects=True)["UHD ×10²"]) < 11.4
    assert float(printed(objects=False)["TMD ×10³"]) == pytest.approx(10 * tmd, abs=0.01)


def test_real_scans_have_500_points_a_square_metre(room, rng):
    case = real_case(room, rng)
    assert len(case.scan) == 16 * 500 and case.truth is None


def test_conditions_share_their_rooms(meshes):
    protocol = protocol_of("sparsity", open_data(meshes), count=1, seed=0)
    cases = [case for condition in protocol.conditions for case in condition.cases()]
    assert [len(case.scan) for case in cases] == [500, 1000, 5000, 10_000]
    assert all(np.array_equal(case.truth, cases[0].truth) for case in cases)


def test_rooms_for_memory_have_the_papers_sizes(meshes):
    (case,) = protocol_of("memory", open_data(meshes), 8, 0).conditions[0].cases()
    assert np.ptp(case.truth, axis=0)[:2] == pytest.approx([55 * 0.05] * 2)


def test_another_tool_is_scored_on_written_cases(meshes, tmp_path):
    common = [meshes, "--protocol", "objects"]
    assert amodal(*common, "--write-cases", tmp_path / "cases").exit_code == 0
    (scan,) = (tmp_path / "cases").glob("*.ply")
    perfect, lazy = tmp_path / "per$fect$", tmp_path / "lazy"
    (perfect / scan.stem).mkdir(parents=True)
    truth = trimesh.load(scan.parent / "truth" / scan.name)
    box(*truth.bounds).export(perfect / scan.stem / "completed.obj")
    lazy.mkdir()
    (lazy / scan.name).write_bytes(scan.read_bytes())

    words = [*common, "--results", perfect, "--results", lazy, "-o", tmp_path / "out"]
    shown = amodal(*words).stdout
    good, bad = json.loads((tmp_path / "out/objects.json").read_text())["rows"]
    assert good["figures"]["hidden_f"] == 1 and bad["figures"]["hidden_f"] == 0
    assert bad["figures"]["uhd"] < 1e-6 and good["figures"]["cd"] < 0.005 < bad["figures"]["cd"]
    assert f"{good['figures']['mmd'] * 1000:.3f}" in shown
    assert (tmp_path / "out/objects.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="--overwrite"):
        amodal(*words)
    with pytest.raises(InputError, match="same data and options"):
        amodal(*common, "--results", lazy, "--seed", 1)
    with pytest.raises(InputError, match="exists already"):
        amodal(*common, "--write-cases", lazy)


def test_a_folder_gives_confidence_and_needs_all_samples(tmp_path):
    class InFloat32:
        fits_float32 = True

    mesh, confidence = box((0, 0, 0), (1, 1, 1)), np.arange(8) / 8
    surface = Surface(mesh.vertices, mesh.faces, confidence, confidence > 0, np.zeros((8, 3), "u1"))
    (tmp_path / "case").mkdir()
    for name in ("completed", "sample_0"):
        write_ply(tmp_path / "case" / f"{name}.ply", surface, InFloat32)
    tool = Folder("tool", tmp_path)
    best, _ = tool.complete(Attempt("case", mesh.vertices, 1, 0, {}))
    assert np.array_equal(best.confidence, confidence)
    with pytest.raises(InputError, match="samples 0 to 4"):
        tool.complete(Attempt("case", mesh.vertices, 5, 0, {}))
    (tmp_path / "case/completed.ply").write_text("ply")
    with pytest.raises(InputError, match=r"completed\.ply"):
        tool.complete(Attempt("case", mesh.vertices, 1, 0, {}))


def test_our_methods_run_and_a_refused_case_is_counted(rng):
    truth = sample_surface(box((0, 0, 0), (0.5, 0.5, 0.5)).triangles, rng).points
    cases = [Case(truth[truth[:, 0] < 0.3][::3], truth, 2000), Case(truth[:1], truth, 2000)]
    protocol = Protocol("small", "nothing", (ProtocolCondition(0, lambda: iter(cases)),), samples=2)
    rows = evaluate(protocol, [Method("gpis", "gpis"), Method("shipped", "cgca", device="cpu")])
    for row in rows:
        assert len(row.cases) == len(row.failures) == 1
        assert row.figures["uhd"] < 0.15 and row.figures["tmd"] > 0
    assert "1 of 2" in report.table(protocol, rows)[2]


def test_step_counts_reach_the_chain_and_leave_other_models_alone(rng):
    method, scan = Method("shipped", "cgca", device="cpu"), rng.uniform(0, (1, 1, 0.01), (900, 3))
    usual = method.model({}).settings
    few, many = (method.complete(Attempt("a", scan, 1, 0, {"steps": n}))[1] for n in (1, 6))
    assert Cloud(few.vertices).distances(many.vertices).max() > 0
    assert method.model({}).settings == usual


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--protocol", "rooms"], "must be one of"),
        (["--protocol", "scannet"], "not laid out as ScanNet"),
        (["--protocol", "steps", "--gpis"], "cgca models only"),
        (["--count", 0], "--count"),
        (["--seed", -1], "seed"),
        (["--model", "absent.safetensors"], "absent.safetensors"),
        (["--results", "absent"], "absent: not a folder"),
    ],
)
def test_bad_options_are_named(meshes, words, cause):
    with pytest.raises(InputError, match=cause):
        amodal(meshes, *words)


def test_a_missing_extra_is_named_before_the_work(meshes, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"amodal\[evaluate\]"):
        amodal(meshes, "--gpis", "-o", tmp_path / "out")
