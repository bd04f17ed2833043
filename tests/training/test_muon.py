import torch

from amodal.training.muon import Muon


def test_it_moves_matrices_of_mixed_shapes_as_torchs_muon_does():
    generator = torch.Generator().manual_seed(0)
    shapes = [(8, 40), (24, 8), (8, 8), (5, 30)]
    start = [torch.randn(shape, generator=generator) for shape in shapes]
    ours, theirs = ([weight.clone() for weight in start] for _ in range(2))
    optimisers = [
        Muon(ours, lr=0.1, weight_decay=0.2),
        torch.optim.Muon(theirs, lr=0.1, weight_decay=0.2, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(3):
        for mine, other in zip(ours, theirs, strict=True):
            mine.grad = torch.randn(mine.shape, generator=generator)
            other.grad = mine.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    for first, mine, other in zip(start, ours, theirs, strict=True):
        assert (mine - other).norm() < 0.03 * (other - first).norm()  # torch's is in bfloat16
