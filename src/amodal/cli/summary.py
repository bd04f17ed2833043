"""A scan, a job and a result in a few lines of words."""

from typing import Any

from amodal.cli.text import counted
from amodal.pipeline.job import Job
from amodal.scan import Findings, Scan

UNITS_FROM = {"option": "as given", "file": "from the file", "assumed": "assumed (see --units)"}
UP_FROM = {
    "option": "as given",
    "floor": "found from the floor",
    "walls": "found from the walls",
    "ground": "found from the lie of the ground",
    "crs": "from the coordinate system",
    "convention": "assumed (see --up)",
}


def row(label: str, text: str) -> str:
    return f"{label:<11}{text}"


def describe_scan(found: Findings) -> list[str]:
    counts = {
        "not finite": found.non_finite,
        "repeated": found.duplicates,
        "outliers": found.strays,
        "frames with lost poses": found.skipped_frames,
    }
    dropped = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    frames = f" in {found.frames:,} frames" if found.frames > 1 else ""
    up = ", ".join(f"{round(part, 3) + 0.0:g}" for part in found.up)
    size = " x ".join(f"{side:.3g}" for side in found.extent)
    rows = [
        ("Scan", f"{found.name} ({found.format})"),
        ("Points", f"{found.points_read:,} read{frames}, {found.points_used:,} used"),
        ("Dropped", dropped),
        ("Units", f"{found.units}, {UNITS_FROM[found.units_from]}"),
        ("Up", f"({up}), {UP_FROM[found.up_from]}"),
        ("Size", f"{size} m, with points about {_length(found.spacing)} apart"),
        *(("Note", note) for note in found.notes),
    ]
    return [row(label, text) for label, text in rows if text]


def describe_unlevelled(scan: Scan) -> list[str]:
    """What can still be said of a scan that could not be levelled."""
    source = scan.source
    return [
        row("Scan", f"{source.name} ({source.format})"),
        row("Points", f"{len(scan.points):,} read"),
        *([row("Dropped", f"{source.non_finite:,} not finite")] if source.non_finite else []),
        *(row("Note", note) for note in source.notes),
        describe_bounds(scan),
    ]


def describe_bounds(scan: Scan) -> str:
    """In the form that --region takes."""
    corners = (*scan.points.min(axis=0), *scan.points.max(axis=0))
    box = ",".join(f"{round(value, 4):.12g}" for value in corners)
    return row("Bounds", f"{box} in the file's frame and units")


def describe_job(job: Job) -> list[str]:
    sensors = "unknown (see --sensor)" if job.scan.sensors is None else "known"
    return [row("Sensor", f"position {sensors}"), row("Method", f"{job.method}, as {job.reason}")]


def describe_cost(job: Job) -> str:
    seconds, memory = job.cost()
    time = f"{seconds / 60:.0f} minutes" if seconds > 100 else f"{max(seconds, 1):.0f} s"
    samples = counted(job.settings.samples, "sample")
    return f"about {time} and {memory / 1e9:.1f} GB on a laptop, for {samples}"


def describe_result(report: dict[str, Any]) -> list[str]:
    best, scale = report["best"], report["metres_per_unit"]
    guessed = best["guessed_m2"] / best["area_m2"]
    detail = f"{best['faces']:,} faces from cells of {_length(report['cell'] * scale)}"
    lines = [row("Note", note) for note in report["notes"]]
    samples = counted(report["samples"], "sample")
    lines.append(row("Result", f"{detail}, {samples}, {report['seconds']:.1f} s"))
    median, most = (_length(report["scan_to_mesh"][key] * scale) for key in ("median", "p95"))
    lines.append(
        row("Fit", f"half of the scan lies within {median} of the mesh, and 95% within {most}")
    )
    if (confidence := best["guessed_confidence"]) is not None:
        tolerance = _length(report["tolerance"] * scale)
        trust = f"expect {confidence:.0%} of that within {tolerance} of the truth"
        lines.append(
            row("Guessed", f"{guessed:.0%} of {best['area_m2']:.3g} square metres; {trust}")
        )
    return lines


def _length(metres: float) -> str:
    return f"{1000 * metres:.2g} mm" if metres < 0.01 else f"{round(100 * metres, 1):g} cm"
