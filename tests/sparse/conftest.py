import os
from importlib.util import find_spec

import pytest
import torch

from amodal.sparse import backend

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when the kernels are first imported

GPU = "cuda" if torch.cuda.is_available() else "cpu"
NEEDS_TRITON = pytest.mark.skipif(not find_spec("triton"), reason="Triton is not installed")


@pytest.fixture(
    params=[
        pytest.param(("reference", GPU), id="reference"),
        pytest.param(("numba", "cpu"), id="numba"),
        pytest.param(("triton", GPU), id="triton", marks=NEEDS_TRITON),
    ]
)
def device(request):
    """Forces each back end in turn, and gives the device to run it on."""
    name, device = request.param
    with backend(name):
        yield device


@pytest.fixture
def interpreted(request, device):
    return request.node.callspec.params["device"] == ("triton", "cpu")


@pytest.fixture
def half(interpreted):
    """The type for autocast: bfloat16, except in Triton's interpreter, which cannot multiply it."""
    return torch.float16 if interpreted else torch.bfloat16
