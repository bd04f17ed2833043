"""The most that a scan may be. docs/formats.md lists these."""

import math

from amodal.errors import InputError

MAX_POINTS = 2_000_000_000  # in a file that is read in chunks
HELD_POINTS = 6_000_000  # a larger cloud is downsampled as it is read
FUSED_CELLS = 8_000_000  # views of a larger scene are fused in larger cells
USED_POINTS = 4_000_000  # after levelling
CHUNK_POINTS = 1_000_000
MAX_BYTES = 4 * 2**30  # of anything that has to be unpacked or held whole
MAX_PIXELS = 70_000_000  # of any image; textures reach 8192 × 8192
MAX_DEPTH_PIXELS = 25_000_000
MIN_POINTS = 10  # distinct ones, to complete
MIN_EXTENT, MAX_EXTENT = 0.0001, 2000.0  # metres


def suitable_spacing(longest: float) -> float:
    """The finest spacing worth keeping: 1 cm, halved until the scan is 300 steps long."""
    halvings = math.ceil(math.log2(0.01 * 300 / max(longest, MIN_EXTENT)))
    return 0.01 / 2 ** max(halvings, 0)


def check_points(count: int) -> None:
    if not 0 <= count <= MAX_POINTS:
        raise InputError(f"the header claims {count:,} points; the limit is {MAX_POINTS:,}")


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"it takes {size / 2**30:,.1f} GiB unpacked; the limit for this format is "
            f"{MAX_BYTES / 2**30:g} GiB (LAZ, E57 and PLY clouds may be larger)"
        )


def check_room(count: int, what: str, needed: int, available: int) -> None:
    """Refuse a header that claims more than its file holds, before memory is taken."""
    if needed > available:
        raise InputError(
            f"the file is cut short: the header claims {count:,} {what}, which need "
            f"{needed:,} bytes, but {max(available, 0):,} follow"
        )
