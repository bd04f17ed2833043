"""Every layer and its gradients against torch's dense convolution in double precision."""

import pytest
import torch
from torch.nn import functional

from amodal.sparse import Down, Grid, Onto, Submanifold, Up, ball, cube, pack

SIDE = 8  # cells run from -4 to 3, in two scenes


def random_grid(device, share=0.15, seed=0):
    occupied = torch.rand(2, SIDE, SIDE, SIDE, generator=torch.Generator().manual_seed(seed))
    index = torch.nonzero(occupied < share)
    return Grid(pack(index[:, 1:] - SIDE // 2, index[:, 0]).to(device))


def positions(grid, side):
    return (grid.scene.cpu(), *(grid.cells.cpu() + side // 2).T)


def dense_convolution(layer, weight, x, source, target):
    reach = max(abs(step) for offset in layer.offsets for step in offset)
    kernel = weight.new_zeros(*[2 * reach + 1] * 3, x.shape[1], weight.shape[1])
    kernel[tuple(torch.tensor(layer.offsets).T + reach)] = weight.unflatten(0, (-1, x.shape[1]))
    side = SIDE // 2 if isinstance(layer, Up) else SIDE
    volume = x.new_zeros(2, side, side, side, x.shape[1])
    volume[positions(source, side)] = x
    volume = volume.movedim(-1, 1)
    if isinstance(layer, Up):
        out = functional.conv_transpose3d(
            volume, kernel.permute(3, 4, 0, 1, 2), stride=2, padding=reach, output_padding=1
        )
    else:
        stride = 2 if isinstance(layer, Down) else 1
        out = functional.conv3d(volume, kernel.permute(4, 3, 0, 1, 2), None, stride, reach)
    return out.movedim(1, -1)[positions(target, out.shape[-1])]


def check(layer, grid, other=None, fused=True, autocast=None):
    device = grid.keys.device
    source = grid.coarser if isinstance(layer, Up) else grid
    target = grid.coarser if isinstance(layer, Down) else grid if other is None else other
    generator = torch.Generator().manual_seed(0)
    c_in, c_out = len(layer.weight) // len(layer.offsets), len(layer.bias)

    def draw(*shape):  # bfloat16 holds these exactly, so every precision has the same signs
        return torch.randint(-8, 9, shape, generator=generator).div(8).to(device)

    layer.to(device).load_state_dict({"weight": draw(*layer.weight.shape), "bias": draw(c_out)})
    x = draw(len(source), c_in).requires_grad_()
    add = draw(c_out, len(target)).T.requires_grad_()
    grad = draw(len(target), c_out)
    inputs = [x, layer.weight, layer.bias, add][: 4 if fused else 3]
    grids = [grid] if other is None else [grid, other]
    with torch.autocast(device.type, autocast, enabled=bool(autocast)):
        out = layer(x, *grids, add=add, relu=True) if fused else layer(x, *grids)
    assert out.dtype == (autocast or torch.float32)
    found = [out, *torch.autograd.grad(out, inputs, grad.to(out.dtype))]

    exact = [tensor.detach().cpu().double().requires_grad_() for tensor in inputs]
    out = dense_convolution(layer, exact[1], exact[0], source, target) + exact[2]
    out = torch.relu(out + exact[3]) if fused else out
    expected = [out, *torch.autograd.grad(out, exact, grad.cpu().double())]
    for ours, theirs in zip(found, expected, strict=True):
        tolerance = 2**-7 if autocast else 0  # the sums are exact in float32
        torch.testing.assert_close(ours.cpu().double(), theirs, rtol=tolerance, atol=0)


@pytest.mark.parametrize(
    ("kind", "size"),
    [(Submanifold, size) for size in (1, 3, 5, 7)]
    + [(kind, size) for kind in (Down, Up) for size in (2, 3, 5)],
)
def test_layers_match_dense_convolution(device, interpreted, kind, size):
    if interpreted and size > 3:
        pytest.skip("Slow in Triton's interpreter; runs on a GPU")
    check(kind(5, 7, size), random_grid(device, 0.15 if size < 5 else 0.05))


@pytest.mark.parametrize("offsets", [cube(-1, 0), ball(2), ((2, 0, -1), (-1, 1, 0))], ids=len)
def test_onto_matches_dense_convolution(device, offsets):
    check(Onto(5, 7, offsets), random_grid(device), random_grid(device, 0.2, seed=1))


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("channels", [(1, 1), (16, 32), (32, 16), (64, 96), (70, 131)], ids=str)
def test_any_channel_counts(device, channels, fused):
    check(Submanifold(*channels, size=2), random_grid(device), fused=fused)


def test_many_blocks_of_rows(device):
    check(Submanifold(8, 8, size=2), random_grid(device, share=0.9))


@pytest.mark.parametrize("channels", [(5, 6), (32, 16), (64, 64), (64, 96)], ids=str)
def test_autocast_gives_half_precision_rows(device, half, channels):
    check(Submanifold(*channels, size=2), random_grid(device), autocast=half)


@pytest.mark.parametrize("mixed", [False, True])
def test_empty_grids(device, half, mixed):
    autocast = half if mixed else None
    empty, grid = random_grid(device, share=0), random_grid(device)
    for kind in (Submanifold, Down, Up):
        check(kind(4, 6), empty, autocast=autocast)
    check(Onto(4, 6, ball(1)), empty, grid, autocast=autocast)
    check(Onto(4, 6, ball(1)), grid, empty, autocast=autocast)


def test_rows_that_do_not_fit_the_grid_are_refused():
    grid, layer = random_grid("cpu"), Submanifold(4, 6)
    with pytest.raises(ValueError, match="x must be"):
        layer(torch.zeros(len(grid) - 1, 4), grid)
    with pytest.raises(ValueError, match="x must be"):
        layer(torch.zeros(len(grid), 5), grid)
    with pytest.raises(ValueError, match="add must be"):
        layer(torch.zeros(len(grid), 4), grid, add=torch.zeros(1, 6))


@pytest.mark.parametrize("kind", [Submanifold, Down, Up])
def test_initial_weights_keep_the_scale_on_a_surface(kind):
    torch.manual_seed(0)
    plane = Grid(pack(torch.cartesian_prod(torch.arange(40), torch.arange(40), torch.arange(1))))
    x = torch.randn(len(plane.coarser if kind is Up else plane), 64)
    assert kind(64, 64)(x, plane, relu=True).square().mean().item() == pytest.approx(1, rel=0.2)
