"""What completing a scan will cost."""


def cost(points: int, samples: int) -> tuple[float, float]:
    """Rough seconds and bytes.

    The meshes' size is bounded, so past some ten thousand points only the samples matter.
    """
    share = min(points / 10_000, 1)
    return 1 + share * (2 + 0.5 * samples), 3e8 + share * (2e8 + 5e7 * samples)
