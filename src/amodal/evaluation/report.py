"""Figures as a table, as JSON and as plots."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from amodal._util.atomic_files import check_writable, staged
from amodal.errors import InputError
from amodal.evaluation.protocols import Protocol
from amodal.evaluation.run import Row

FORMAT_VERSION = 1
COLUMNS = {  # the heading, and the factor that tables and plots apply
    "cd": ("CD ×10³", 1e3),
    "cd_min": ("min CD ×10³", 1e3),
    "cd_avg": ("avg CD ×10³", 1e3),
    "mmd": ("MMD ×10³", 1e3),
    "tmd": ("TMD ×10³", 1e3),
    "uhd": ("UHD ×10²", 1e2),
    "hidden_f": ("hidden F", 1),
    "ece": ("ECE", 1),
    "auroc": ("AUROC", 1),
    "memory": ("memory, GB", 1e-9),
    "gpu_memory": ("GPU memory, GB", 1e-9),
    "seconds": ("seconds", 1),
}
OBJECT_COLUMNS = COLUMNS | {"tmd": ("TMD ×10²", 1e2)}  # as in the paper's table 3


def require_extra(purpose: str, module: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"{purpose} needs an extra: pip install 'amodal[evaluate]'")


def table(protocol: Protocol, rows: Sequence[Row]) -> list[str]:
    """The lines of a Markdown table."""
    columns = _measured(protocol, rows)
    cells = [[protocol.varies, "method", "cases", *(heading for _, heading, _ in columns)]]
    for row in rows:
        done, tried = len(row.cases), len(row.cases) + len(row.failures)
        count = f"{done} of {tried}" if row.failures else str(done)
        values = (_shown(row, name, factor) for name, _, factor in columns)
        figures = ("-" if math.isnan(value) else f"{value:.3f}" for value in values)
        cells.append([str(row.condition), row.method, count, *figures])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return [f"| {' | '.join(map(str.rjust, line, widths))} |" for line in cells]


def check_output(folder: Path, protocol: str, overwrite: bool) -> list[Path]:
    """The files that saving would replace. Raises `InputError` if it may not."""
    require_extra("plotting", "matplotlib")
    check_writable(folder)
    paths = (folder / f"{protocol}.{suffix}" for suffix in ("json", "md", "png"))
    replaced = [path for path in paths if os.path.lexists(path)]
    for path in replaced:
        if path.is_dir() or not overwrite:
            raise InputError(f"{path}: exists already; save elsewhere, or give --overwrite")
    return replaced


def save(
    folder: Path, protocol: Protocol, rows: Sequence[Row], about: Mapping, overwrite: bool = False
) -> None:
    """PROTOCOL.json, .md and .png. `about` says in the JSON how the run was made."""
    record = {"format": FORMAT_VERSION, "amodal": version("amodal"), "protocol": protocol.name}
    record |= {**about, "varies": protocol.varies, "rows": [asdict(row) for row in rows]}
    with staged(folder, check_output(folder, protocol.name, overwrite)) as draft:
        stem = draft / protocol.name
        stem.with_suffix(".json").write_text(json.dumps(record, indent=1) + "\n")
        lines = "\n".join(table(protocol, rows)) + "\n"
        stem.with_suffix(".md").write_text(lines, "utf-8", "backslashreplace")
        _plot(protocol, rows, stem.with_suffix(".png"))


def _plot(protocol: Protocol, rows: Sequence[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    columns, methods = _measured(protocol, rows), list(dict.fromkeys(row.method for row in rows))
    across = max(1, min(len(columns), 5))
    down = max(1, math.ceil(len(columns) / across))
    figure = Figure(figsize=(3.2 * across + 1.5, 2.8 * down), layout="constrained")
    lines: list = []
    for number, (name, heading, factor) in enumerate(columns, 1):
        axes, lines = figure.add_subplot(down, across, number), []
        for method in methods:
            own = [row for row in rows if row.method == method]
            style = "o" if isinstance(own[0].condition, str) else "o-"
            values = [_shown(row, name, factor) for row in own]
            lines += axes.plot([row.condition for row in own], values, style)
        axes.set(xlabel=protocol.varies, title=heading)
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    labels = [method.encode(errors="replace").decode() for method in methods[: len(lines)]]
    for text in figure.legend(lines, labels, loc="outside upper center", ncols=3).get_texts():
        text.set_parse_math(False)  # names are the user's
    figure.savefig(path, dpi=120)


def _measured(protocol: Protocol, rows: Sequence[Row]) -> list[tuple[str, str, float]]:
    """The name, heading and factor of each figure that some row has."""
    return [
        (name, heading, factor)
        for name, (heading, factor) in (OBJECT_COLUMNS if protocol.objects else COLUMNS).items()
        if any(row.figures.get(name) is not None for row in rows)
    ]


def _shown(row: Row, name: str, factor: float) -> float:
    value = row.figures.get(name)
    return math.nan if value is None else value * factor
