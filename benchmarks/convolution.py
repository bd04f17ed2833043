"""A 3×3×3 submanifold convolution on a generated room.

On the CPU it stands beside spconv and dense products, and on a GPU Triton beside the reference.
"""

import math
from functools import partial

import torch
from measuring import timed

from amodal.sparse import Grid, Submanifold, backend, cube, pack

DENSE_SIDE = 1024


def room(scenes=1):
    """The 5 cm voxels of a turned room's floor, walls and box furniture: about 34,000 a scene."""
    generator = torch.Generator().manual_seed(0)
    size = torch.tensor([4.7, 3.8, 2.5])
    boxes = [(torch.zeros(3), size)]
    for _ in range(6):
        extent = 0.4 + 0.7 * torch.rand(3, generator=generator)
        corner = torch.rand(3, generator=generator) * (size - extent) * torch.tensor([1, 1, 0])
        boxes.append((corner, extent))
    faces = []
    for corner, extent in boxes:
        for axis in range(3):
            for side in (0, 1):
                unit = torch.rand(int(8000 * extent.prod() / extent[axis]), 3, generator=generator)
                unit[:, axis] = side
                faces.append(corner + unit * extent)
    points = torch.cat(faces)
    points = points[points[:, 2] < size[2]]  # no ceiling
    cos, sin = math.cos(0.3), math.sin(0.3)
    turn = torch.tensor([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    cells = Grid.of(pack((points @ turn / 0.05).floor()))[0].cells
    scene = torch.arange(scenes).repeat_interleave(len(cells))
    return pack(cells.repeat(scenes, 1), scene)


def best_times(jobs, repeats, wait=lambda: None):
    """Each job's best seconds. Jobs take turns, so that all meet the same background load."""
    best = [math.inf] * len(jobs)
    for _ in range(repeats):
        for index, job in enumerate(jobs):
            for _ in range(3):  # the first also lets the last job's idle threads go to sleep
                wait()
                best[index] = min(best[index], timed(lambda job=job: (job(), wait())).wall)
    return best


def relative_error(found, expected):
    return ((found.float() - expected.float()).norm() / expected.float().norm()).item()


def on_new_grid(layer, x, keys):
    return layer(x, Grid(keys))


def spconv_twin(layer, x, grid):
    """A call that runs spconv, map included, with the same weights and voxels."""
    import spconv.pytorch as spconv

    channels = x.shape[1]
    twin = spconv.SubMConv3d(channels, channels, 3, bias=False)  # its CPU build has no fused bias
    twin.weight.copy_(layer.weight.view(3, 3, 3, channels, channels).permute(4, 0, 1, 2, 3))
    cells = grid.cells - grid.cells.amin(0)
    indices = torch.column_stack([grid.scene, cells]).int()
    shape = (cells.amax(0) + 1).tolist()
    return lambda: twin(spconv.SparseConvTensor(x, indices, shape, 1)).features


def dense_products(dtype):
    """Square products by torch's BLAS and by oneDNN, since which is faster varies by processor."""
    square = torch.randn(DENSE_SIDE, DENSE_SIDE).to(dtype)
    forms = [square, square.to_mkldnn()] if torch.backends.mkldnn.is_available() else [square]
    return [partial(torch.nn.functional.linear, form, form) for form in forms]


@torch.no_grad()
def on_cpu(threads, widths, dtype, repeats):
    grid = Grid(room())
    pairs = int((grid.neighbours(grid, cube(-1, 1)) >= 0).sum())
    print(f"{len(grid):,} voxels, {pairs / len(grid):.1f} neighbours each, times in ms")
    print(f"spconv runs in float32; ours and the dense product in {dtype}")
    print("threads channels  spconv+map  ours+map  speed-up    ours  GFLOP/s   dense  share  error")
    for count in threads:
        for channels in widths:
            layer, x = Submanifold(channels, channels), torch.randn(len(grid), channels)
            peer, rows = spconv_twin(layer, x, grid), x.to(dtype)
            torch.set_num_threads(1)  # spconv's sums race with more threads
            error = relative_error(layer(rows, grid), peer())
            torch.set_num_threads(count)
            jobs = [peer, partial(on_new_grid, layer, rows, grid.keys), partial(layer, rows, grid)]
            theirs, with_map, alone, *others = best_times(jobs + dense_products(dtype), repeats)
            rate, dense = 2e-9 * pairs * channels**2 / alone, 2e-9 * DENSE_SIDE**3 / min(others)
            print(
                f"{count:7} {channels:8} {1e3 * theirs:11.2f} {1e3 * with_map:9.2f} "
                f"{theirs / with_map:9.1f} {1e3 * alone:7.2f} {rate:8.0f} {dense:7.0f} "
                f"{rate / dense:6.0%} {error:6.0e}"
            )


def forward(name, layer, x, grid):
    with backend(name), torch.autocast(x.device.type, torch.bfloat16):
        return layer(x, grid)


def forward_and_backward(name, layer, x, grid):
    out = forward(name, layer, x, grid)
    return out, *torch.autograd.grad(out, [x, layer.weight], x.detach())


def on_gpu(device, repeats):
    torch.cuda.set_device(torch.device(device).index or 0)
    grid = Grid(room(scenes=8).cuda())
    times = partial(best_times, repeats=repeats, wait=torch.cuda.synchronize)
    (table,) = times([lambda: Grid(grid.keys).neighbours(grid, cube(-1, 1))])
    print(f"{torch.cuda.get_device_name()}, {len(grid):,} voxels, bfloat16, times in ms")
    print(f"neighbour table {1e3 * table:.3f}")
    print("channels  forward: triton reference  with backward: triton reference  worst error")
    for channels in (32, 64, 96, 128):
        layer = Submanifold(channels, channels).cuda()
        x = torch.randn(len(grid), channels, device="cuda").bfloat16().requires_grad_()
        jobs = [
            partial(job, name, layer, x, grid)
            for job in (forward, forward_and_backward)
            for name in ("triton", "reference")
        ]
        error = max(map(relative_error, jobs[2](), jobs[3]()))
        ms = [1e3 * seconds for seconds in times(jobs)]
        print(f"{channels:8} {ms[0]:16.3f} {ms[1]:9.3f} {ms[2]:22.3f} {ms[3]:9.3f} {error:12.1e}")


def convolution(options):
    repeats = options.size(4, quick=1)
    if options.device != "cpu":
        on_gpu(options.device, repeats)
        return
    threads = sorted({1, torch.get_num_threads()})
    for dtype in options.size([torch.float32, torch.bfloat16], quick=[torch.float32]):
        on_cpu(threads, options.size([32, 64, 128], quick=[32]), dtype, repeats)
