"""`amodal demo`."""

from pathlib import Path
from typing import Annotated

from amodal.cli import arguments
from amodal.cli.arguments import option
from amodal.errors import InputError

COMPLETIONS = "half-a-chair.png"


def demo(
    output: Annotated[str, option("The folder to write.", "DIR", "-o", "--output")] = "amodal-demo",
    seed: Annotated[int, option("Another seed gives another room.", "N")] = 0,
    samples: arguments.Samples = 3,
    device: arguments.Device = "auto",
    overwrite: arguments.Overwrite = False,
) -> None:
    """Scan a generated room and half of a chair, complete them, and draw the results."""
    from amodal.cli.running import Output, complete_scan
    from amodal.pipeline.settings import Settings
    from amodal.scan import Scan, Source
    from amodal.scenes import demo_scene

    def scan_room() -> Scan:
        scene = demo_scene(seed)
        source = Source(name=f"room {seed}", format="generated")
        return Scan(scene.scan, sensors=scene.sensors, source=source)

    settings = Settings(
        samples=samples, seed=seed, units="m", up="+z", device=device, keep_steps=True
    )
    to = Output(output, overwrite=overwrite)
    picture = to.destination(settings).folder / COMPLETIONS
    if to.destination(settings).whole and picture.exists() and not overwrite:
        raise InputError(f"{picture}: exists already; save elsewhere, or give --overwrite")
    complete_scan(scan_room, settings, to)
    if to.destination(settings).whole:
        _draw_chair(picture, seed, device)


def _draw_chair(path: Path, seed: int, device: str) -> None:
    """The best guess and five samples in a row, with their guesses in blue."""
    import numpy as np
    from PIL import Image

    from amodal.cli.summary import row
    from amodal.cli.text import say
    from amodal.pipeline.complete import complete
    from amodal.result.rendering import Camera, render
    from amodal.scenes.demo import half_a_chair

    result = complete(
        half_a_chair(), seed=seed, units="m", up="+z", device=device, colors="guessed"
    )
    surfaces = result.best, *result.samples
    everything = np.vstack([surface.vertices for surface in surfaces])
    camera = Camera.framing(everything, elevation=20, size=(260, 340))
    panels = [np.array(render(s.vertices, s.faces, s.colors, camera)) for s in surfaces]
    Image.fromarray(np.hstack(panels)).save(path)
    say(row("Chair", f"half of one: the best guess and five samples, in {path}"))
