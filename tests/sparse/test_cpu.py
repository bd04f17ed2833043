"""What is particular to the numba back end: threads, forks, processors and the disk cache."""

import os
import platform
import subprocess
import sys
import threading

import pytest
import torch
from torch.utils.data import DataLoader

from amodal.sparse import Grid, Submanifold, backend, pack, threads
from amodal.sparse.numba_products import tiles_for


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture(params=["torch's threads", "own threads"])
def either_pool(request, monkeypatch):
    if request.param == "own threads":
        monkeypatch.setattr(threads, "_openmp_parallel", None)


def output_and_gradients(_=None):
    torch.manual_seed(0)
    grid, _ = Grid.of(pack(torch.randint(0, 30, (12_000, 3))))  # enough to split the gradient
    layer, x = Submanifold(20, 24), torch.randn(len(grid), 20, requires_grad=True)
    out = layer(x, grid)
    return [out.detach(), *torch.autograd.grad(out, [x, layer.weight], torch.randn_like(out))]


def test_a_large_grid_matches_the_reference():
    found = output_and_gradients()
    with backend("reference"):
        torch.testing.assert_close(found, output_and_gradients(), rtol=1e-4, atol=1e-3)


def test_results_do_not_depend_on_the_thread_count(either_pool):
    results = []
    for count in (1, 2, 3):
        torch.set_num_threads(count)
        results.append(output_and_gradients())
    torch.testing.assert_close(results[1:], results[:1] * 2, rtol=0, atol=0)


def test_as_many_threads_as_torch_has_run_together(either_pool):
    torch.set_num_threads(3)
    meeting, arrivals = threading.Barrier(3, timeout=10), []
    threads.share(lambda queue: arrivals.append(meeting.wait()), 10)
    assert sorted(arrivals) == [0, 1, 2]


def test_an_error_in_a_thread_reaches_the_caller(either_pool):
    with pytest.raises(ZeroDivisionError):
        threads.share(lambda queue: 1 / 0, 10)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks data workers")
def test_forked_data_workers_can_convolve():
    expected = output_and_gradients()
    loader = DataLoader(
        [0],
        collate_fn=output_and_gradients,
        num_workers=1,
        multiprocessing_context="fork",
        timeout=60,
    )
    torch.testing.assert_close(next(iter(loader)), expected, rtol=0, atol=0)


def test_double_precision_is_kept():
    grid, _ = Grid.of(pack(torch.tensor([[0, 0, 0], [0, 0, 1], [1, 0, 1]])))
    layer, x = Submanifold(2, 2).double(), torch.ones(3, 2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: layer(x, grid), [x])


@pytest.mark.parametrize(
    ("triple", "features", "lanes", "registers"),
    [
        ("x86_64-unknown-linux-gnu", "+avx,+avx2,+avx512f", 16, 32),
        ("x86_64-pc-windows-msvc", "+avx,+avx2,-avx512f", 8, 16),
        ("x86_64-unknown-linux-gnu", "", 4, 16),
        ("arm64-apple-darwin", "", 4, 32),
        ("aarch64-unknown-linux-gnu", "+neon", 4, 32),
    ],
)
def test_tiles_fit_each_processors_registers(triple, features, lanes, registers):
    found, tiles = tiles_for(triple, features)
    assert found == min(tiles) == lanes
    assert all((rows + 1) * width // lanes + 1 <= registers for width, rows in tiles.items())


CHECK_AND_COUNT_COMPILATIONS = """
import torch
from amodal.sparse import Grid, Submanifold, backend, pack, numba_products, numba_walks
for c_out in (3, 32):
    grid, _ = Grid.of(pack(torch.randint(0, 9, (400, 3))))
    layer, x = Submanifold(9, c_out), torch.randn(len(grid), 9, requires_grad=True)
    results = []
    for name in ("numba", "reference"):
        with backend(name):
            out = layer(x, grid)
        results.append([out, *torch.autograd.grad(out.sum(), [x, layer.weight])])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-3)
kernels = numba_products.convolve, numba_products.weight_gradient, numba_walks.list_pairs
print(numba_products.LANES, sum(len(kernel.stats.cache_misses) for kernel in kernels))
"""


@pytest.mark.skipif(
    platform.machine() != "x86_64" or torch.backends.cpu.get_cpu_capability() == "DEFAULT",
    reason="Needs a processor that can run AVX2",
)
def test_kernels_are_right_and_cached_for_each_processor(tmp_path):
    def lanes_and_compilations(name, features):
        settings = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
        environment = os.environ | settings | {"NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", CHECK_AND_COUNT_COMPILATIONS]
        return [int(word) for word in subprocess.check_output(command, env=environment).split()]

    assert lanes_and_compilations("haswell", "+avx,+avx2,+fma") == [8, 3]
    assert lanes_and_compilations("generic", "") == [4, 3]
    assert lanes_and_compilations("haswell", "+avx,+avx2,+fma") == [8, 0]
