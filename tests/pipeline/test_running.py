"""Completing where the machine is not as a developer's is."""

import multiprocessing
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import amodal
from amodal.cgca.tiling import planning
from amodal.cli.failures import explain
from amodal.sparse import backends

SLAB = np.random.default_rng(0).uniform(0, [0.8, 0.6, 0.004], (600, 3))
READ_ONLY = """
import os, sys, tempfile
def refuse(real):
    def guarded(*arguments, **options):
        place = os.fspath(options.get("dir") or arguments[0])
        if place.startswith(tuple(sys.argv[1:3])):
            if real is access:
                return False
            raise PermissionError(place)
        return real(*arguments, **options)
    return guarded
access = os.access
os.access, os.makedirs = refuse(access), refuse(os.makedirs)
__import__(sys.argv[3])
import numpy as np
from amodal.geometry.voxel_grid import group_equal
print(len(group_equal(np.zeros((5, 3))).firsts))
"""


def count_faces():
    return len(amodal.complete(SLAB, samples=1, up="+z", device="cpu").best.faces)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks by default")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_worker_completes_after_its_parent_has():
    threads, forks = torch.get_num_threads(), multiprocessing.get_context("fork")
    torch.set_num_threads(2)
    try:
        expected, (answer, reply) = count_faces(), forks.Pipe()
        worker = forks.Process(target=lambda: reply.send(count_faces()), daemon=True)
        worker.start()
        answered = answer.poll(120)
        worker.kill()
    finally:
        torch.set_num_threads(threads)
    assert answered and answer.recv() == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("first", ["amodal", "numba"])
def test_kernels_run_with_a_read_only_install_and_no_home(tmp_path, first):
    """Writes are refused in Python, since root would not obey the folders' modes."""
    home, spare = tmp_path / "home", tmp_path / "tmp"
    for folder in (home, spare):
        folder.mkdir()
    env = {k: v for k, v in os.environ.items() if k not in ("XDG_CACHE_HOME", "NUMBA_CACHE_DIR")}
    command = [sys.executable, "-c", READ_ONLY, Path(amodal.__file__).parent, home, first]
    env |= {"HOME": str(home), "TMPDIR": str(spare)}
    assert subprocess.check_output(command, env=env, text=True) == "1\n"
    assert not list(spare.iterdir())


def test_without_a_c_compiler_a_gpu_gets_the_reference_kernels(monkeypatch):
    def build():
        raise RuntimeError("Failed to find C compiler.")

    driver = SimpleNamespace(active=SimpleNamespace(get_current_device=build))
    monkeypatch.setitem(sys.modules, "triton.runtime", SimpleNamespace(driver=driver))
    monkeypatch.setattr(backends, "find_spec", lambda _: True)
    monkeypatch.setattr(backends, "_triton_works", backends._triton_works.__wrapped__)
    fastest = backends._fastest.__wrapped__
    with pytest.warns(RuntimeWarning, match="C compiler"):
        assert fastest("cuda", torch.float32) == "reference"
    driver.active.get_current_device = lambda: 0
    assert fastest("cuda", torch.float32) == "triton"


def test_torch_running_out_of_memory_on_a_cpu_gets_advice(monkeypatch, capsys):
    monkeypatch.setattr(planning, "CoarseChain", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(MemoryError) as caught:
        count_faces()
    assert explain(caught.value) == explain(caught.value.__cause__) == 1
    assert capsys.readouterr().err.count("try fewer --samples") == 2
