"""Real schedulers and workers give what one process gives, and fail in plain words."""

import os
import runpy
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import trimesh
from distributed import Client

import amodal
from amodal.cgca.model_file import SHIPPED
from amodal.cgca.tiling import level, planning
from amodal.cli import app
from amodal.pipeline import cluster

Processes = runpy.run_path(str(Path(__file__).parents[1] / "dask_cluster.py"))["Processes"]


def strip():
    """A floor and a low wall, 9 m long, with a hole."""
    rng = np.random.default_rng(0)
    floor, wall = (rng.uniform(0, far, (3000, 3)) for far in ([9, 0.6, 0.003], [9, 0.003, 0.5]))
    points = np.r_[floor, wall]
    return points[np.hypot(points[:, 0] - 4.5, points[:, 1] - 0.3) > 0.2]


def dome(radius=0.1):
    points = np.array(trimesh.creation.icosphere(2).vertices)
    return radius * points[points[:, 2] > -0.2]


def complete(points, **options):
    return amodal.complete(points, samples=1, units="m", up="+z", simplify=0, **options)


def assert_same(one, other):
    for a, b in zip((one.best, *one.samples), (other.best, *other.samples), strict=True):
        for name in ("vertices", "faces", "confidence", "observed"):
            np.testing.assert_array_equal(getattr(a, name), getattr(b, name))
    for name in ("surface", "inside", "known"):
        a, b = (getattr(result.record.estimate.volume, name) for result in (one, other))
        np.testing.assert_array_equal(a, b)


ECHO = slice  # work that any process can import: its answer's `stop` is the item


def eventually(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.1)
    return False


@contextmanager
def scheduled(folder, **environment):
    with Processes(folder) as processes:
        processes.scheduler(**environment)
        with Client(processes.address, timeout=60, set_as_default=False) as client:
            yield processes, client


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """One worker with a nanny and one thread, and one whose two threads share torch's two."""
    with scheduled(tmp_path_factory.mktemp("pair")) as (processes, client):
        processes.worker("--nthreads", "1")
        processes.worker("--nthreads", "2", "--no-nanny", OMP_NUM_THREADS="2")
        client.wait_for_workers(2, timeout=60)
        yield processes, client


@pytest.fixture
def bare(tmp_path):
    with scheduled(tmp_path) as found:
        yield found


@pytest.fixture(scope="module", autouse=True)
def small_tiles():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planning, "_TILE", 144)
        patch.setattr(level, "_TILE", 80)
        yield


@pytest.fixture(scope="module")
def alone(small_tiles):
    return complete(strip())


def tasks_on(client):
    return client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))


def test_two_workers_give_the_result_of_one_process(pair, alone):
    _, client = pair
    told, held = [], []

    def progress(stage, share):
        told.append((stage == "Sampling", share))
        held.append(tasks_on(client))

    assert_same(complete(strip(), client=client, progress=progress), alone)
    assert told == sorted(told) and told[-1] == (True, 1) and len(set(told)) > 8
    assert len({key for keys in held for key in keys if "model" in key}) == 1
    done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert min(done.values()) > 1
    assert eventually(lambda: not tasks_on(client))


def test_gpis_runs_whole_on_a_worker(pair, monkeypatch):
    here = complete(dome())
    monkeypatch.setattr("amodal.gpis.estimate", None)
    there = complete(dome(), client=pair[0].address)
    np.testing.assert_array_equal(there.best.faces, here.best.faces)
    # BLAS rounds differently on another number of threads.
    np.testing.assert_allclose(there.best.vertices, here.best.vertices, atol=1e-6)


def test_bad_input_on_a_worker_is_the_same_error(pair):
    with pytest.raises(amodal.InputError) as here:
        complete(strip(), device="cuda:99")
    with pytest.raises(amodal.InputError) as there:
        complete(strip(), device="cuda:99", client=pair[1])
    assert str(there.value) == str(here.value)
    assert eventually(lambda: not tasks_on(pair[1]))


def test_a_batch_needs_no_shared_files_and_outlives_a_bad_scan(pair, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.safetensors").write_bytes(SHIPPED.read_bytes())
    Path("empty.xyz").touch()
    np.savetxt("a.xyz", strip()[strip()[:, 0] < 1])
    np.savetxt("b.xyz", strip()[strip()[:, 0] > 8])
    words = "complete a.xyz empty.xyz b.xyz --each --samples 1 --up +z --model own.safetensors -o"
    for more in (["here"], ["there", "--scheduler", pair[0].address]):
        assert app([*words.split(), *more], standalone_mode=False) == 2
    for name in "ab":
        assert_same(amodal.load(f"there/{name}"), amodal.load(f"here/{name}"))
    assert amodal.load("there/a").report["model"] == "own.safetensors"


def test_only_so_many_tasks_are_under_way(pair):
    drawn = []
    items = (drawn.append(number) or number for number in range(20))
    with cluster.workers_of(pair[1]) as workers:
        for number, answer in workers.map(ECHO, "shared", items):
            assert len(drawn) == min(number + 6, 20)  # twice the three threads
            assert answer(None).stop == number


def test_a_killed_worker_changes_nothing(bare, alone):
    processes, client = bare
    workers = {name: processes.worker("--nthreads", "1", "--name", name) for name in "ab"}
    client.wait_for_workers(2, timeout=60)
    killed = []

    def busy(dask_scheduler):
        return [worker.name for worker in dask_scheduler.workers.values() if worker.processing]

    def progress(stage, share):
        if stage == "Sampling" and share > 0 and not killed:
            killed.append(client.run_on_scheduler(busy)[0])
            processes.kill(workers[killed[0]])

    assert_same(complete(strip(), client=client, progress=progress), alone)
    assert len(client.nthreads()) == 1


@pytest.mark.parametrize(
    ("victim", "cause"), [(1, "no running worker"), (0, "has gone|connection")]
)
def test_losing_the_cluster_is_an_error_and_no_hang(bare, monkeypatch, victim, cause):
    processes, client = bare
    processes.worker("--nthreads", "1", "--no-nanny")
    client.wait_for_workers(1, timeout=60)
    monkeypatch.setattr(cluster, "DESERTED", 0.5)
    with cluster.workers_of(processes.address) as workers:
        processes.started[1].send_signal(signal.SIGSTOP)  # so that the task is still unanswered
        [(_, answer)] = workers.map(ECHO, None, [1])
        processes.kill(processes.started[victim])
        with pytest.raises(ConnectionError, match=f"{processes.address}.*({cause})"):
            answer(None)
        with pytest.raises(ConnectionError, match=processes.address):
            list(workers.map(ECHO, None, [2]))


class Fatal:
    """The worker that receives it exits at once, as if it were killed for its memory."""

    def __reduce__(self):
        return os._exit, (1,)


def test_a_task_that_kills_its_workers_fails_alone(tmp_path):
    strict = {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
    with scheduled(tmp_path, **strict) as (processes, client):
        # A nanny gives up, and starts no other, if its worker dies while it is still starting.
        processes.worker("--nthreads", "1", "--no-nanny")
        client.wait_for_workers(1, timeout=60)
        with cluster.workers_of(client) as workers:
            [(_, fatal)] = workers.map(ECHO, None, [Fatal()])
            with pytest.raises(ChildProcessError, match="--memory-limit"):
                fatal(None)
            processes.worker("--nthreads", "1", "--no-nanny")
            [(_, answer)] = workers.map(ECHO, None, [1])
            assert answer(None).stop == 1


def test_no_workers_and_other_releases_are_named(bare, tmp_path, monkeypatch):
    processes, client = bare
    monkeypatch.setattr(cluster, "CONNECTING", 0.5)
    with pytest.raises(amodal.InputError, match=f"no workers.*dask worker {processes.address}"):
        complete(dome(), client=client)

    (record := tmp_path / "other/amodal-9.9.dist-info").mkdir(parents=True)
    (record / "METADATA").write_text("Name: amodal\nVersion: 9.9\n")
    processes.worker("--nthreads", "1", "--no-nanny", PYTHONPATH=str(record.parent))
    client.wait_for_workers(1, timeout=60)
    said = f"a worker has amodal 9.9, and this is amodal {amodal.__version__}"
    with pytest.raises(amodal.InputError, match=said):
        complete(dome(), client=client)
    monkeypatch.setattr(client, "run", lambda *_, **__: {})  # as if it had joined later
    with pytest.raises(amodal.InputError, match=said):
        complete(dome(), client=client)


@pytest.mark.parametrize("listens", [False, True])
@pytest.mark.parametrize("form", ["127.0.0.1:{}", "http://127.0.0.1:{}", "127.0.0.1:{}x", ""])
def test_a_wrong_address_is_bad_input(monkeypatch, form, listens):
    monkeypatch.setattr(cluster, "CONNECTING", 0.3)
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        if listens:
            mute.listen()
        address = form.format(mute.getsockname()[1])
        with pytest.raises(amodal.InputError, match=f"scheduler '{address}': no Dask scheduler"):
            complete(dome(), client=address)


def test_a_client_must_be_one_and_open(pair):
    with pytest.raises(amodal.InputError, match="it is a Worker"):
        complete(dome(), client=min(pair[1].nthreads()))
    with pytest.raises(amodal.InputError, match="client must be"):
        complete(dome(), client=8786)
    with Client(pair[0].address, set_as_default=False) as closed:
        pass
    with pytest.raises(amodal.InputError, match="client is closed"):
        complete(dome(), client=closed)


def test_dask_is_needed_only_for_a_cluster(tmp_path):
    np.savetxt(tmp_path / "dome.xyz", dome())
    code = "import sys; sys.modules['dask'] = sys.modules['distributed'] = None; "
    code += "import amodal.cli; amodal.cli.main()"
    words = [sys.executable, "-c", code, "complete", "dome.xyz", "--each", "-o", "out"]
    subprocess.run([*words, "--samples", "0"], cwd=tmp_path, check=True)
    done = subprocess.run([*words, "--scheduler", ""], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and "amodal[cluster]" in done.stderr
