import pytest
import torch
from torch.nn.functional import conv3d

from amodal.cgca.networks import winograd
from amodal.cgca.networks.dense import Convolution


@pytest.mark.parametrize("shape", [(1, 1, 2, 3, 16), (2, 5, 8, 7, 32), (3, 17, 12, 22, 48)])
def test_values_and_gradients_are_those_of_a_direct_convolution(shape):
    generator, width = torch.Generator().manual_seed(0), shape[-1]
    x, gradient, weight, bias = (
        torch.randn(size, generator=generator, requires_grad=True)
        for size in (shape, shape, (width, 27, width), (width,))
    )
    kernel = weight.unflatten(1, (3, 3, 3)).movedim(-1, 1)
    direct = conv3d(x.movedim(-1, 1), kernel, bias, padding=1).movedim(1, -1)
    fast = winograd.Convolve.apply(x, weight, bias)
    answers = [(y, *torch.autograd.grad(y, (x, weight, bias), gradient)) for y in (fast, direct)]
    for found, expected in zip(*answers, strict=True):
        assert (found - expected).abs().max() < 2e-4 * expected.std()


def test_a_layer_gives_one_answer_whichever_way_it_takes():
    layer, x = Convolution(16, 1.0), torch.randn(1, 16, 16, 16, 16)
    assert winograd.suits(x) and not winograd.suits(x.double())
    with torch.no_grad():
        assert torch.allclose(layer(x).double(), layer.double()(x.double()), atol=2e-4)
