"""The controls beside the picture."""

import html
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, cast, get_args

from amodal.result.preview import RAMP
from amodal.result.record import Record
from amodal.result.surface import GUESS_COLOR, SEEN_COLOR
from amodal.view.display import Coloring

if TYPE_CHECKING:
    from viser import GuiApi

EXPORTS = ("ply", "glb", "obj", "laz")


class Panel:
    def __init__(self, gui: "GuiApi", record: Record, lightened: bool) -> None:
        estimate, self._tolerance = record.estimate, record.run.tolerance
        samples, name = len(estimate.samples), PurePath(record.scan.findings.name).name
        self.steps = len(estimate.steps[0]) if estimate.steps else 0
        # Sharing would send the result through another party's server.
        gui.configure_theme(show_logo=False, show_share_button=False)
        gui.main_panel.dock_right()
        gui.add_html(_paragraph(f"<b>{html.escape(name.encode(errors='replace').decode())}</b>"))

        self._names = ["Best guess", *(f"Sample {number}" for number in range(samples))]
        self.completion: Any = gui.add_dropdown("Showing", self._names, visible=samples > 0)
        self.next = gui.add_button("Next sample", visible=samples > 0)
        colorings = get_args(Coloring)[: 2 if record.scan.colors is None else 3]
        self.coloring = gui.add_dropdown("Colour", colorings)
        self.legend = gui.add_html("")
        self.confidence = gui.add_slider(
            "Confidence", 0.0, 1.0, 0.01, 0.0, hint="Hide surface that is less likely to be right."
        )
        self.cut = gui.add_checkbox("Cut away", True, hint="The ceiling and the near walls.")
        self.close_up = gui.add_checkbox(
            "Close-up",
            False,
            visible=lightened,
            hint="Full detail about the middle of the picture.",
        )
        self.surface = gui.add_checkbox("Completion", True)
        self.scan = gui.add_checkbox("Scan", False)
        self.views = gui.add_checkbox("Next views", True)
        with gui.add_folder("Growth", visible=self.steps > 0):
            last, hint = self.steps + 1, "The scan, each step of the chain, and the surface."
            self.step: Any = gui.add_slider("Step", 0, last, 1, last, hint=hint)
            self.play = gui.add_button("Play")
        with gui.add_folder("Export"):
            self.format = gui.add_dropdown("Format", EXPORTS)
            self.export = gui.add_button("Export what is shown")

    @property
    def settings(self) -> list[Any]:
        """The controls that change the picture."""
        boxes = [self.cut, self.close_up, self.surface, self.scan, self.views]
        return [self.completion, self.coloring, self.confidence, self.step, *boxes]

    @property
    def completion_number(self) -> int:
        return self._names.index(self.completion.value)

    def advance(self) -> None:
        self.completion.value = self._names[(self.completion_number + 1) % len(self._names)]

    def explain_colors(self) -> None:
        coloring = cast(Coloring, self.coloring.value)
        if coloring == "Confidence":
            stops = ",".join(f"rgb{tuple(color)}" for color in RAMP.tolist())
            bar = _swatch(f"linear-gradient(90deg,{stops})", 8)
            legend = f"0 {bar} 1<br>Chance of being within {100 * self._tolerance:.3g} cm"
        else:
            legend = f"{_swatch(f'rgb{GUESS_COLOR}', 1)} guessed"
            if coloring == "Seen or guessed":
                legend += f" &nbsp; {_swatch(f'rgb{SEEN_COLOR}', 1)} seen"
        self.legend.content = _paragraph(legend)


def _swatch(paint: str, width: int) -> str:
    style = f"display:inline-block;width:{width}em;height:0.8em;background:{paint}"
    return f'<span style="{style}"></span>'


def _paragraph(content: str) -> str:
    style = "margin:0.3em 0.8em 0.7em;font-size:0.85em;overflow-wrap:anywhere"
    return f'<p style="{style}">{content}</p>'
