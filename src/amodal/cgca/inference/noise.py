"""Random numbers keyed by stream and cell, so that no draw depends on which others are made."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

# SplitMix64's constants, as signed integers.
_GOLDEN, _FIRST, _SECOND = -0x61C8864680B583EB, -0x40A7B892E31B1A47, -0x6B2FB644ECCEEE15
_BITS = 16  # of each normal draw; one hash gives four

Stream = tuple[int, ...] | None  # names one completion's noise; None is the best guess


@dataclass(frozen=True)
class Noise:
    stream: tuple[int, ...]  # such as (seed, sample, step)
    shift: int = 0  # added to every key: a tile's place in the whole scan

    def branch(self, index: int) -> "Noise":
        return Noise((*self.stream, index), self.shift)

    def uniform(self, keys: Tensor) -> Tensor:
        """One draw from [0, 1) for each key."""
        return (self._hashes(keys, 1, kind=0)[:, 0] & 0xFFFFFF) / 2**24

    def normal(self, keys: Tensor, width: int) -> Tensor:
        """`width` standard normal draws for each key."""
        parts = self._hashes(keys, -(-width // 4), kind=1).view(torch.int16)[:, :width]
        return 2**0.5 * torch.erfinv((parts + 0.5) / 2 ** (_BITS - 1))

    def _hashes(self, keys: Tensor, count: int, kind: int) -> Tensor:
        entropy = [len(self.stream), kind, *self.stream]
        salt = int(np.random.SeedSequence(entropy).generate_state(1, np.uint64).view(np.int64)[0])
        columns = torch.arange(1, count + 1, device=keys.device) * _GOLDEN
        return _mix(_mix((keys + self.shift) ^ salt)[:, None] + columns)


def _mix(value: Tensor) -> Tensor:
    value = (value ^ _shifted(value, 30)) * _FIRST
    value = (value ^ _shifted(value, 27)) * _SECOND
    return value ^ _shifted(value, 31)


def _shifted(value: Tensor, bits: int) -> Tensor:
    return (value >> bits) & ((1 << 64 - bits) - 1)  # torch's shift keeps the sign
