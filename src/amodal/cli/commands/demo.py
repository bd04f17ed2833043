"""`amodal demo`."""

from typing import Annotated

from amodal.cli import arguments
from amodal.cli.arguments import option


def demo(
    output: Annotated[str, option("The folder to write.", "DIR", "-o", "--output")] = "amodal-demo",
    seed: Annotated[int, option("Another seed gives another room.", "N")] = 0,
    samples: arguments.Samples = 3,
    device: arguments.Device = "auto",
    overwrite: arguments.Overwrite = False,
) -> None:
    """Scan a generated room, complete it, and draw the result."""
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
    complete_scan(scan_room, settings, Output(output, overwrite=overwrite))
