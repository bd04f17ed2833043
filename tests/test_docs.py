"""Each page's commands and snippets run, from top to bottom in one folder, and so do the examples.

They run in this process, on small generated files with the names that the pages use. The `quick`
fixture cuts the work short. Installs, make, pytest and benchmarks are not run: they are only
checked for targets, files, extras and options that exist.
"""

import ast
import importlib.util
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from dataclasses import replace
from functools import cache
from itertools import takewhile
from pathlib import Path

import laspy
import numpy as np
import psutil
import pye57
import pytest
import trimesh
import typer
from markdown_it import MarkdownIt
from PIL import Image

import amodal
from amodal.cgca.model_file import SHIPPED
from amodal.cli import app
from amodal.evaluation import protocols
from amodal.pipeline.job import Job
from amodal.scenes import Library, demo_scene
from amodal.scenes.datasets.entry import hash_fraction
from amodal.training import config_file
from amodal.training.run import TrainingRun
from amodal.view.viewer import Viewer

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    path.relative_to(ROOT).as_posix() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
)
EXAMPLES = sorted(path.name for path in ROOT.glob("examples/*.py"))
NOT_CODE = ("text", "mermaid")
SOFA = np.array([[0.5, 2.5, -0.1], [2.2, 4.3, 1.0]])  # the part of the demo's room that is kept
SHORT_TRAINING = {
    "data": {
        "generated_pieces": 8,
        "windows": [[24, 24, 24]],
        "batch_voxels": 14_000,
        "chain_voxels": 14_000,
        "calibration_scenes": 1,
        "workers": 0,
        "scenes": {"holes": 0, "sweeps": 0, "frames": 0, "whole": 0, "object": 1},
    },
    "model": {"transition": {"network": "light"}, "chain": {"steps": 1, "mode_steps": 1}},
    "validation": {"scenes": 0},
}


@cache
def small_room():
    scene = demo_scene()
    rows = np.flatnonzero(((scene.scan > SOFA[0]) & (scene.scan < SOFA[1])).all(axis=1))[::5]
    return replace(scene, scan=scene.scan[rows], sensors=scene.sensors[rows])


def one_for_each_split(form):
    names = sorted(map(form.format, range(100)), key=hash_fraction)
    return names[0], names[-1]


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    """A folder with the files that the pages speak of."""
    folder = tmp_path_factory.mktemp("stock")

    def place(name):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        return folder / name

    room, box = small_room().scan.astype(float), trimesh.creation.box((0.5, 0.4, 0.6))
    chair = trimesh.sample.sample_surface(box, 800, seed=0)[0]
    chair = np.array(chair[chair[:, 1] < 0.15])
    clouds = {
        "room": room,
        **dict.fromkeys(("chair", "scan"), chair),
        "statue": chair[:200] / 3,
        **dict.fromkeys(("a", "first", "scans/a"), chair[::2]),
        **dict.fromkeys(("b", "second", "scans/b"), chair[1::2]),
    }
    for name, points in clouds.items():
        trimesh.PointCloud(points).export(place(f"{name}.ply"))
        header = f"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS {len(points)}\nDATA ascii"
        np.savetxt(place(f"{name}.pcd"), points, header=header, comments="")
        cloud = laspy.create()
        cloud.xyz = points
        cloud.write(place(f"{name}.laz"))
        with pye57.E57(str(place(f"{name}.e57")), "w") as file:
            file.write_scan_raw(dict(zip((f"cartesian{a}" for a in "XYZ"), points.T, strict=True)))

    depth = np.zeros((480, 640), np.uint16)
    depth[200:440:8, 200:440:8] = np.linspace(1600, 1200, 30)[:, None]
    Image.fromarray(depth).save(place("depth.png"))

    for name in ("furniture/chair/a", "furniture/table/b", "meshes/train/a", "meshes/test/b"):
        box.export(place(f"{name}.ply"))
    for name in one_for_each_split("{}.ply"):
        box.export(place(f"MESHES/{name}"))
    for synset in ("03001627", "04256520", "04379243"):
        for name in one_for_each_split("model{}"):
            box.export(place(f"ShapeNetCore.v2/{synset}/{name}/models/model_normalized.obj"))
    trimesh.PointCloud(room).export(place("SCANS/room.ply"))
    for name in ("a", "trained"):
        shutil.copy(SHIPPED, place(f"{name}.safetensors"))
    return folder


@pytest.fixture
def quick(stock, tmp_path, monkeypatch):
    """In a copy of the stock, with one sample, one small case, one update and no waiting."""
    monkeypatch.chdir(shutil.copytree(stock, tmp_path / "work"))
    job_of, protocol_of, build = Job.of, protocols.protocol_of, Library.build
    read_config, new_run, finish = config_file.read_config, TrainingRun.new, TrainingRun.finish

    def one_sample(scan, settings):
        return job_of(scan, replace(settings, samples=min(settings.samples, 1)))

    def one_case(*arguments, **keywords):
        protocol = protocol_of(*arguments, **keywords)
        case = next(protocol.conditions[0].cases())
        near = np.argsort(np.linalg.norm(case.scan - case.scan[0], axis=1))[:100]
        case = replace(case, scan=case.scan[near], truth=case.truth[::50], count=500)
        condition = replace(protocol.conditions[0], cases=lambda: iter([case]))
        return replace(protocol, conditions=(condition,), samples=2)

    def few_pieces(meshes, generated, seed):
        return build(meshes, min(generated, 8), seed)

    def small_batches(*names, **keywords):
        return read_config(*names, **keywords).changed(SHORT_TRAINING)

    def one_update(data, output, budget, *others):
        steps = 0 if budget.steps == 0 else 1
        return new_run(data, output, replace(budget, steps=steps, minutes=None), *others)

    def as_if_trained(run, *arguments):
        finish(run, *arguments)
        amodal.load_model(run.output)
        if not run.trained and run.trainer.settings.trains != "autoencoder":
            shutil.copy(SHIPPED, run.output)  # after one update from scratch it would find nothing

    def in_this_process(words):
        assert words[:3] == [sys.executable, "-m", "amodal"]
        run_amodal(*words[3:])
        return 0

    monkeypatch.setattr("amodal.scenes.demo_scene", lambda seed=0: small_room())
    monkeypatch.setattr(Job, "of", one_sample)
    monkeypatch.setattr(protocols, "protocol_of", one_case)
    monkeypatch.setattr(Library, "build", few_pieces)
    monkeypatch.setattr(config_file, "read_config", small_batches)
    monkeypatch.setattr(TrainingRun, "new", one_update)
    monkeypatch.setattr(TrainingRun, "finish", as_if_trained)
    monkeypatch.setattr("amodal.result.exports.parts.MANY_PARTS", np.inf)
    monkeypatch.setattr(Viewer, "wait", Viewer.close)
    monkeypatch.setattr("amodal.view.server.FIRST_PORT", 0)
    monkeypatch.setattr(subprocess, "call", in_this_process)


def tokens(page, kind):
    blocks = MarkdownIt("commonmark").enable("table").parse((ROOT / page).read_text("utf-8"))
    everything = (token for block in blocks for token in (block, *(block.children or ())))
    return [token for token in everything if token.type == kind]


def commands(text):
    lines = (shlex.split(line, comments=True) for line in text.replace("\\\n", " ").splitlines())
    return [words for words in lines if words]


def run_amodal(*arguments):
    assert not app(list(arguments), prog_name="amodal", standalone_mode=False)


def run_command(words):
    match words:
        case ["amodal", *arguments]:
            found = (sorted(Path().glob(word)) if "*" in word else [word] for word in arguments)
            run_amodal(*(str(word) for each in found for word in each))
        case ["python", script, *arguments] if script.startswith("examples/"):
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(sys, "argv", [script, *arguments])
                runpy.run_path(str(ROOT / script), run_name="__main__")
        case ["other-tool", "..."]:  # it adds nothing to the scans
            for case in Path("cases").glob("*.ply"):
                Path("theirs", case.stem).mkdir(parents=True)
                shutil.copy(case, f"theirs/{case.stem}/completed.ply")
        case _:
            check_command(words)


def check_command(words):
    """What can be told without running it."""
    options = {word.partition("=")[0] for word in words if re.match("--?[a-z]", word)}
    match words:
        case ["amodal", "--help" | "--version"]:
            pass
        case ["amodal", name, *_]:
            parameters = typer.main.get_command(app).commands[name].params
            assert options <= {"--help", *(each for known in parameters for each in known.opts)}
        case ["python", "benchmarks", *arguments]:
            source = (ROOT / "benchmarks/__main__.py").read_text("utf-8")
            parts = set(takewhile(lambda word: word[0] != "-", arguments)) - {"PART"}
            assert options | parts <= set(re.findall(r'"([\w-]+)"', source)), words
        case ["python", script, *_]:
            source = (ROOT / script).read_text("utf-8")
            assert options <= set(re.findall(r'"(--[\w-]+)"', source)), words
        case ["make", target]:
            assert f"\n{target}:" in (ROOT / "Makefile").read_text()
        case ["pip", "install", *arguments]:
            project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
            for extras in re.findall(r"\[(.*)]", arguments[-1]):
                assert set(extras.split(",")) <= set(project["optional-dependencies"])
            assert options <= {"-c", "-e"}
            assert "-c" not in options or (ROOT / arguments[arguments.index("-c") + 1]).is_file()
        case [".venv/bin/pytest", path] | [".ci/run" as path]:
            assert (ROOT / path).exists()
        case _:
            pytest.fail(f"this test does not know the command {shlex.join(words)}")


@pytest.fixture
def dask(tmp_path, monkeypatch):
    """Starts a page's schedulers and workers, which must listen on the loopback address alone."""
    monkeypatch.setattr("amodal.pipeline.cluster.CONNECTING", 60)
    with runpy.run_path(str(ROOT / "tests/dask_cluster.py"))["Processes"](tmp_path) as processes:
        yield processes
        for parent in (psutil.Process(process.pid) for process in processes.started):
            family = [parent, *parent.children(recursive=True)]
            sockets = [each for process in family for each in process.net_connections()]
            assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize("page", [page for page in PAGES if tokens(page, "fence")])
def test_a_page_runs(page, quick, dask):
    points = small_room().scan
    names = {"amodal": amodal, "points": points, "paths": ["a.ply", "b.ply"]}  # taken as given
    names |= dict.fromkeys(("colors", "normals", "sensors"), np.ones(points.shape))
    for block in tokens(page, "fence"):
        block.content = block.content.replace(":8786", f":{dask.port}").replace(":8787", ":0")
        if block.info == "python":
            lines_before = "\n" * (block.map[0] + 1)  # so that a traceback shows the page's line
            exec(compile(lines_before + block.content, ROOT / page, "exec"), names)
        elif block.info == "toml":
            Path("settings.toml").write_text(block.content)
            config_file.read_config("settings.toml")
        elif block.info in ("sh", ""):
            for words in commands(block.content):
                match words:
                    case ["dask", "scheduler", *arguments, "&"]:
                        dask.dask("scheduler", "--port", str(dask.port), *arguments)
                    case ["dask", *arguments, "&"]:
                        dask.dask(*arguments)
                    case _:
                        run_command(words)
        else:
            assert block.info in NOT_CODE, f"line {block.map[0] + 1}: an unknown language"


@pytest.mark.parametrize("page", PAGES)
def test_commands_within_sentences_exist(page):
    for span in tokens(page, "code_inline"):
        if re.match(r"(amodal|make|pip|python) [\w-]", span.content):
            check_command(shlex.split(span.content))


@pytest.mark.parametrize(
    "words",
    [
        pytest.param(words, id=" ".join(words[1:]))
        for name in EXAMPLES
        for line in re.findall("^python .*", (ROOT / "examples" / name).read_text("utf-8"), re.M)
        for words in commands(re.sub(r"\[\w+]", "", line))
    ],
)
def test_an_example_runs_as_its_docstring_says(words, quick, capsys):
    before = set(Path().rglob("*"))
    run_command(words)
    said, made = capsys.readouterr().out, set(Path().rglob("*")) - before

    def numbers(pattern):
        return np.array(re.findall(pattern, said), float)

    match Path(words[1]).stem:
        case "phone_scan":
            [(area, guessed)] = numbers(r"Of ([\d.]+) square metres, ([\d.]+) are guessed")
            [mesh] = (path for path in made if path.name == "completed.glb")
            assert 0 < guessed < area
            assert trimesh.load_mesh(mesh).area == pytest.approx(area, abs=0.1)
        case "robot_depth_camera":
            probabilities = numbers(r"ahead: a (\d+)% ")
            assert len(probabilities) == 4
            assert (np.diff(probabilities) >= 0).all()  # each path holds the last
        case "bag_to_mujoco":
            still, found = numbers(r"(\d+) of (\d+) objects").T
            assert len(found) == 2 and found.all() and (still == found).all()
        case "train_on_meshes":
            assert amodal.load_model(re.search(r"--model (\S+)\n$", said)[1]).layout
        case _:
            pictures = [np.array(Image.open(path)) for path in made if path.suffix == ".png"]
            assert pictures and all(picture.std() > 10 for picture in pictures)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_says_how_to_run_it(name):
    assert f"\npython examples/{name}" in (ROOT / "examples" / name).read_text("utf-8")


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    links = [token.attrs["href"] for token in tokens(page, "link_open")]
    for link in links + [token.attrs["src"] for token in tokens(page, "image")]:
        if "://" in link:
            continue
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), link
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], link


def test_the_readme_lists_every_page():
    links = {token.attrs["href"] for token in tokens("README.md", "link_open")}
    assert {page for page in PAGES if page.startswith("docs/")} <= links


@pytest.mark.parametrize("module", ["", ".cgca", ".gpis", ".scan", ".scenes", ".sparse"])
def test_the_api_page_has_every_public_name(module):
    spans = tokens("docs/api.md", "code_inline")
    listed = {re.match(r"\w*", span.content.removeprefix("amodal."))[0] for span in spans}
    assert set(importlib.import_module(f"amodal{module}").__all__) <= listed


def test_imports_point_down_the_architectures_table():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    cells = re.findall(r"^\| (`\w+(?:/|\.py)`.*?) \|", page.split("## Layout")[1], re.M)
    rank = {name: row for row, cell in enumerate(cells) for name in re.findall(r"`(\w+)", cell)}
    source, astray = ROOT / "src/amodal", set()
    for path in set(source.rglob("*.py")) - set(source.glob("__*")):
        place = path.relative_to(source)
        own = Path(place.parts[0]).stem
        for other in imported_parts(path) - {own}:
            if rank[other] <= rank[own]:
                astray.add((place.as_posix(), other))
    assert astray == {("result/result.py", "view")}


def imported_parts(path):
    """The parts of amodal that a file imports, anywhere in it."""
    names = []
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = ".".join(path.parent.relative_to(ROOT / "src").parts)
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("amodal.")}
