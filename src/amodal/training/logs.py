"""Losses, scores and pictures for TensorBoard."""

from pathlib import Path

import numpy as np

from amodal.errors import InputError
from amodal.training.loop import Report
from amodal.training.validation import Validation


class Logs:
    def __init__(self, folder: Path) -> None:
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError:
            raise InputError("--logs needs an extra: pip install 'amodal[logs]'") from None
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._writer = SummaryWriter(str(folder))
        except OSError as error:
            raise InputError(f"--logs {folder}: {error.strerror}") from None

    def add(self, news: Report | Validation) -> None:
        if isinstance(news, Report):
            group, figures = "loss", news.losses
        else:
            group, figures = "validation", news.figures
            self._writer.add_image(group, np.array(news.picture), news.step, dataformats="HWC")
        for name, value in figures.items():
            self._writer.add_scalar(f"{group}/{name}", value, news.step)
        self._writer.flush()
