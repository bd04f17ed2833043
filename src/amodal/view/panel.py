"""The controls beside the picture."""

import html
from collections.abc import Sequence
from itertools import count
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from amodal.result.finishing.colors import RAMP
from amodal.result.record import Record
from amodal.result.surface import GUESS_COLOR, SEEN_COLOR
from amodal.view.display import Coloring, Display

if TYPE_CHECKING:
    from viser import GuiApi

EXPORTS = ("ply", "glb", "obj", "laz")
# On a phone the panel lies over the picture, and would otherwise hide most of the scene.
LOW_PANEL = "<style>@media (max-width:36em){.mantine-Paper-root{max-height:28%!important}}</style>"


def add_heading(gui: "GuiApi", record: Record) -> None:
    """What every tab shares: the panel's look, and the result's name."""
    # Sharing would send the result through another party's server.
    gui.configure_theme(show_logo=False, show_share_button=False)
    gui.main_panel.dock_right()
    name = html.escape(PurePath(record.scan.findings.name).name.encode(errors="replace").decode())
    # viser has no call that titles a tab. An empty image fails at once, and its text is no code.
    title = f'<img hidden src="data:," alt="{name} - amodal" onerror="document.title = this.alt">'
    gui.add_html(_paragraph(f"<b>{name}</b>") + title + LOW_PANEL)


class Group:
    """Controls that apply together, and a line below them that says why if they do not."""

    def __init__(self, gui: "GuiApi", *controls: Any) -> None:
        self._controls, self._note = controls, gui.add_html("")

    def disable(self, reason: str | None) -> None:
        """With no reason, they are enabled."""
        for control in self._controls:
            control.disabled = reason is not None
        self._note.content = _paragraph(reason, "margin-top:-0.4em;opacity:0.65") if reason else ""


class Panel:
    def __init__(self, gui: "GuiApi", display: Display, gains: Sequence[float]) -> None:
        self._display, record = display, display.record
        samples, steps = len(record.estimate.samples), record.estimate.steps
        self.steps = len(steps[0]) if steps else 0

        self._names = ["Best guess", *(f"Sample {number}" for number in range(samples))]
        self.completion: Any = gui.add_dropdown("Showing", self._names)
        self.next = gui.add_button("Next sample")
        if not samples:
            Group(gui, self.completion, self.next).disable("There are no samples to compare.")
        offered = {"Where samples differ": samples, "Scan colours": record.scan.colors is not None}
        colorings = [name for name in get_args(Coloring) if offered.get(name, True)]
        self.coloring = gui.add_dropdown("Colour", colorings)
        self._legend = gui.add_html("")
        self.confidence = gui.add_slider(
            "Confidence", 0.0, 1.0, 0.01, 0.0, hint="Hide surface that is less likely to be right."
        )
        self._of_surface = Group(gui, self.coloring, self.confidence)
        self.cut = gui.add_checkbox("Cut away", display.cuts, hint="The ceiling and near walls.")
        if not display.cuts:
            Group(gui, self.cut).disable("No ceiling or wall is in the way.")
        self.close_up = gui.add_checkbox(
            "Close-up", False, hint="Full detail about the middle of the picture."
        )
        if not display.lightened:
            Group(gui, self.close_up).disable("All detail is drawn already.")
        self.surface = gui.add_checkbox("Completion", True)
        self.scan = gui.add_checkbox("Scan", False)
        self.views = gui.add_checkbox("Next views", bool(gains))
        if gains:
            gui.add_html(_paragraph("<br>".join(map(_name_view, count(1), gains))))
        else:
            Group(gui, self.views).disable("There are no next views.")
        with gui.add_folder("Growth"):
            self.step: Any = gui.add_slider("Step", 0, self.steps + 1, 1, self.steps + 1)
            self._step_name = gui.add_html("", visible=self.steps > 0)
            self.play = gui.add_button("Play")
            self._of_growth = Group(gui, self.step, self.play)
        with gui.add_folder("Export"):
            self.format = gui.add_dropdown("Format", EXPORTS)
            self.as_shown = gui.add_checkbox(
                "Cut as shown", False, hint="Leave out what the picture leaves out."
            )
            self._of_export = Group(gui, self.as_shown)
            self.export = gui.add_button("Download")

    @property
    def settings(self) -> list[Any]:
        """The controls that change the picture."""
        boxes = [self.cut, self.close_up, self.surface, self.scan, self.views]
        return [self.completion, self.coloring, self.confidence, self.step, *boxes]

    @property
    def completion_number(self) -> int:
        return self._names.index(self.completion.value)

    @property
    def shows_surface(self) -> bool:
        return self.surface.value and self.step.value > self.steps

    @property
    def shows_voxels(self) -> bool:
        return self.surface.value and 0 < self.step.value <= self.steps

    def advance(self) -> None:
        self.completion.value = self._names[(self.completion_number + 1) % len(self._names)]

    def explain(self) -> None:
        """Bring the legend, the step's name and what is disabled into line with the settings."""
        hidden = None if self.surface.value else "The completion is hidden."
        growing = None if self.step.value > self.steps else "Only for the finished surface."
        self._of_surface.disable(hidden or growing)
        self._of_export.disable(hidden or growing)
        self._of_growth.disable(self._why_no_steps() or hidden)
        self._legend.content = _paragraph(self._colors())
        self._step_name.content = _paragraph(self._name_step())

    def _why_no_steps(self) -> str | None:
        if self.steps:
            return None
        if self._display.record.run.method == "gpis":
            return "GPIS does not work in steps."
        return "No steps were kept. Complete the scan with --keep-steps."

    def _name_step(self) -> str:
        if (step := self.step.value) == 0:
            return "The scan"
        if step > self.steps:
            return "The finished surface"
        return f"Voxels after step {step} of {self.steps}"

    def _colors(self) -> str:
        guessed = f"{_swatch(f'rgb{GUESS_COLOR}', 1)} guessed"
        both = f"{guessed} &nbsp; {_swatch(f'rgb{SEEN_COLOR}', 1)} seen"
        if not self.shows_surface:
            return f"Voxels: {both}" if self.shows_voxels else "&nbsp;"
        tolerance, widest = self._display.record.run.tolerance, self._display.widest_spread
        return {
            "Seen or guessed": both,
            "Confidence": f"0 {_bar(RAMP)} 1<br>Chance of being within {100 * tolerance:.3g} cm",
            "Where samples differ": f"0 {_bar(RAMP[::-1])} {100 * widest:.3g} cm or more"
            "<br>Mean distance to the other completions",
            "Scan colours": "Carried into the guessed surface",
        }[self.coloring.value]


def _name_view(rank: int, gain: float) -> str:
    return f"<b>{rank}</b> should reveal {float(f'{gain:.2g}'):g} m²"


def _bar(ramp: np.ndarray) -> str:
    stops = ",".join(f"rgb{tuple(color)}" for color in ramp.tolist())
    return _swatch(f"linear-gradient(90deg,{stops})", 8)


def _swatch(paint: str, width: int) -> str:
    style = f"display:inline-block;width:{width}em;height:0.8em;background:{paint}"
    return f'<span style="{style}"></span>'


def _paragraph(content: str, style: str = "") -> str:
    plain = "margin:0.3em 0.8em 0.7em;font-size:0.85em;overflow-wrap:anywhere"
    return f'<p style="{plain};{style}">{content}</p>'
