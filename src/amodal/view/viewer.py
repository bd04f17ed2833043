"""The scene in the browser, kept in step with the controls."""

import html
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.spatial.transform import Rotation

from amodal.result.result import Result
from amodal.result.views.proposing import View
from amodal.scan.geometry import direction
from amodal.view.display import SUN, Display, Selection
from amodal.view.panel import Panel
from amodal.view.server import start_server, url_of

if TYPE_CHECKING:
    from viser import CameraHandle, ClientHandle, GuiEvent

FOV = np.radians(35)
STEP_SECONDS = 0.9
VIEW_COLOR = (240, 110, 20)
# No two sides of a box are lit alike, and none is black.
LIGHTS = [(SUN, 2.2), ((-0.4, -0.8, 0.3), 1.1), ((-0.2, 0.3, -1.0), 0.7)]  # and intensities
AMBIENT = 1.0


class Viewer:
    """Serves a result at `url` until it is closed. Every open page shares one set of controls."""

    def __init__(
        self, result: Result, host: str, port: int | None, views: Sequence[View] | None = None
    ) -> None:
        self._server = start_server(host, port)
        self.url = url_of(self._server)
        self._closed, self._drawing = threading.Event(), threading.RLock()
        self._record = result.record
        self._shown: dict[str, Hashable] = {}  # what each part of the scene was last made from
        self._turns, self._target = 0, np.zeros(3)
        self._close_up: tuple[float, float] | None = None
        try:
            self._display = Display(result)
            self._panel = Panel(self._server.gui, self._record, self._display.lightened)
            self._stage()
            self._connect()
            self._draw()
            self._mark(result.next_views() if views is None else views)
        except BaseException:
            self.close()
            raise

    def wait(self) -> None:
        """Serve until Ctrl-C."""
        try:
            print(f"Open {self.url} in a browser. Ctrl-C stops the viewer.", flush=True)
            while not self._closed.wait(0.5):  # on Windows, an endless wait ignores Ctrl-C
                pass
        except KeyboardInterrupt:
            self.close()

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            self._server.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Viewer({self.url})"

    def _repr_html_(self) -> str:
        return f'<iframe src="{html.escape(self.url)}" width="100%" height="640"></iframe>'

    def _stage(self) -> None:
        scene, camera = self._server.scene, self._server.initial_camera
        self._size = float(np.linalg.norm(np.ptp(self._display.bounds, axis=0)))
        self._target = self._display.bounds.mean(axis=0)
        view = self._display.viewpoint
        back = direction(*np.radians([view.azimuth, view.elevation]))
        camera.position = self._target + 0.55 * self._size / np.tan(FOV / 2) * back
        camera.look_at, camera.fov = self._target, FOV
        camera.near, camera.far = self._size / 1000, self._size * 100
        scene.configure_default_lights(enabled=False)
        scene.configure_environment_map(None)
        scene.add_light_ambient("/light/all", intensity=AMBIENT)
        for number, (position, intensity) in enumerate(LIGHTS):
            scene.add_light_directional(f"/light/{number}", intensity=intensity, position=position)
        self._marks = scene.add_frame("/views", show_axes=False)

    def _connect(self) -> None:
        for control in self._panel.settings:
            control.on_update(lambda _: self._draw())
        self._panel.next.on_click(lambda _: self._panel.advance())
        self._panel.play.on_click(lambda _: self._play())
        self._panel.export.on_click(self._export)
        self._server.on_client_connect(self._welcome)

    def _welcome(self, client: "ClientHandle") -> None:
        client.camera.on_update(self._follow)

    def _follow(self, camera: "CameraHandle") -> None:
        """The walls that are cut away are those nearest to the camera."""
        self._target, (x, y, _) = camera.look_at, camera.position - camera.look_at
        turned = np.degrees(np.arctan2(y, x)) - self._display.viewpoint.azimuth
        if (turns := round(turned / 90) % 4) != self._turns:
            self._turns = turns
            self._draw()

    def _selection(self) -> Selection:
        panel, (x, y, _) = self._panel, self._target.tolist()
        self._close_up = (self._close_up or (x, y)) if panel.close_up.value else None
        return Selection(
            completion=panel.completion_number,
            coloring=panel.coloring.value,
            least_confidence=panel.confidence.value,
            cut=self._turns if panel.cut.value else None,
            close_up=self._close_up,
        )

    def _draw(self) -> None:
        """Calls that queue behind a slow one read the newest settings, and skip those between."""
        with self._drawing:
            panel, selection = self._panel, self._selection()
            step = panel.step.value
            place = Selection(cut=selection.cut, close_up=selection.close_up)
            surface = panel.surface.value and step > panel.steps
            growing = panel.surface.value and 0 < step <= panel.steps
            chain = replace(place, completion=selection.completion)
            self._show("/completion", surface, self._add_mesh, selection)
            self._show("/scan", panel.scan.value or step == 0, self._add_scan, place)
            self._show("/growth", growing, self._add_step, chain, step - 1)
            self._marks.visible, panel.export.disabled = panel.views.value, not surface
            panel.explain_colors()

    def _show(self, name: str, wanted: bool, add: Callable[..., None], *settings: Hashable) -> None:
        if wanted and self._shown.get(name) != settings:
            add(name, *settings)
            self._shown[name] = settings
        elif not wanted and self._shown.pop(name, None):
            self._server.scene.remove_by_name(name)

    def _add_mesh(self, name: str, selection: Selection) -> None:
        self._add_glb(name, self._display.mesh(selection))

    def _add_step(self, name: str, selection: Selection, step: int) -> None:
        self._add_glb(name, self._display.step(selection, step))

    def _add_glb(self, name: str, glb: bytes | None) -> None:
        if glb is None:
            self._server.scene.add_frame(name, show_axes=False)
        else:
            self._server.scene.add_glb(name, glb, cast_shadow=False, receive_shadow=False)

    def _add_scan(self, name: str, selection: Selection) -> None:
        points, colors = self._display.scan(selection)
        size = 0.6 * self._record.scan.findings.spacing
        self._server.scene.add_point_cloud(
            name, points, colors, point_size=size, point_shape="circle", precision="float32"
        )

    def _mark(self, views: Sequence[View]) -> None:
        frame, scene, size = self._record.scan.frame, self._server.scene, min(self._size / 15, 0.3)
        for number, view in enumerate(views, 1):
            name, position = f"/views/{number}", frame.to_level(view.position)
            turn = Rotation.from_matrix(frame.rotation @ view.pose[:3, :3])
            scene.add_camera_frustum(
                name,
                np.radians(60),
                4 / 3,
                scale=size,
                thickness=size / 15,
                color=VIEW_COLOR,
                wxyz=np.roll(turn.as_quat(), 1),
                position=position,
            )
            scene.add_label(f"{name}/label", f"{number}: {view.gain:.2g} sq m")

    def _play(self) -> None:
        panel = self._panel
        panel.play.disabled = True
        for step in range(panel.steps + 2):
            panel.step.value = step
            if self._closed.wait(STEP_SECONDS):
                return
        panel.play.disabled = False

    def _export(self, event: "GuiEvent[Any]") -> None:
        if (client := event.client) is None:
            return
        format, panel = self._panel.format.value, self._panel
        if (content := self._display.export(self._selection(), format)) is None:
            client.add_notification("Nothing to export", "Lower the confidence to show more.")
        else:
            stem = panel.completion.value.lower().replace(" ", "_")
            client.send_file_download(f"{stem}_shown.{format}", content, save_immediately=True)
