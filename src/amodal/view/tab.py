"""One open page: its own controls, and its own scene kept in step with them and its camera."""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from amodal.view.display import Display, Selection
from amodal.view.marks import Mark, draw_marks
from amodal.view.panel import Panel
from amodal.view.stage import vertical_fov

if TYPE_CHECKING:
    from viser import CameraHandle, ClientHandle

STEP_SECONDS = 0.9


class Tab:
    def __init__(
        self,
        client: "ClientHandle",
        display: Display,
        marks: Sequence[Mark],
        is_open: Callable[[], bool],
    ) -> None:
        self._client, self._scene, self._display = client, client.scene, display
        self._is_open, self._drawing = is_open, threading.RLock()
        self._shown: dict[str, Hashable] = {}  # what each part of the scene was last made from
        self._turns = 0
        self._close_up: tuple[float, float] | None = None
        self._stopped = threading.Event()  # of the latest play
        self._stopped.set()
        self._panel = panel = Panel(client.gui, display, [mark.gain for mark in marks])
        self._marks = draw_marks(self._scene, marks, display.size)
        for control in panel.settings:
            control.on_update(lambda _: self._draw())
        panel.next.on_click(lambda _: panel.advance())
        panel.play.on_click(lambda _: self._play_or_stop())
        panel.export.on_click(lambda _: self._export())
        client.camera.on_update(self._follow)
        self._follow(client.camera)
        self._draw()

    def _follow(self, camera: "CameraHandle") -> None:
        """The picture fits the window, and the walls cut away are those nearest to the camera."""
        camera.fov = vertical_fov(camera.image_width, camera.image_height)
        x, y, _ = camera.position - camera.look_at
        turned = np.degrees(np.arctan2(y, x)) - self._display.viewpoint.azimuth
        if (turns := round(turned / 90) % 4) != self._turns:
            self._turns = turns
            self._draw()

    def _selection(self) -> Selection:
        panel, (x, y, _) = self._panel, self._client.camera.look_at.tolist()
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
            step, surface, voxels = panel.step.value, panel.shows_surface, panel.shows_voxels
            place = Selection(cut=selection.cut, close_up=selection.close_up)
            chain = replace(place, completion=selection.completion)
            if not panel.surface.value:  # which disables Stop
                self._stop()
            panel.explain()
            self._show("/completion", surface, self._add_mesh, selection)
            self._show("/scan", panel.scan.value or step == 0, self._add_scan, place)
            self._show("/growth", voxels, self._add_step, chain, step - 1)
            self._marks.visible = panel.views.value

    def _show(self, name: str, wanted: bool, add: Callable[..., None], *settings: Hashable) -> None:
        if wanted and self._shown.get(name) != settings:
            add(name, *settings)
            self._shown[name] = settings
        elif not wanted and self._shown.pop(name, None):
            self._scene.remove_by_name(name)

    def _add_mesh(self, name: str, selection: Selection) -> None:
        self._add_glb(name, self._display.mesh(selection))

    def _add_step(self, name: str, selection: Selection, step: int) -> None:
        self._add_glb(name, self._display.step(selection, step))

    def _add_glb(self, name: str, glb: bytes | None) -> None:
        if glb is None:
            self._scene.add_frame(name, show_axes=False)
        else:
            self._scene.add_glb(name, glb, cast_shadow=False, receive_shadow=False)

    def _add_scan(self, name: str, selection: Selection) -> None:
        points, colors = self._display.scan(selection)
        size = 0.6 * self._display.record.scan.findings.spacing
        self._scene.add_point_cloud(
            name, points, colors, point_size=size, point_shape="circle", precision="float32"
        )

    def _play_or_stop(self) -> None:
        if not self._stopped.is_set():
            self._stop()
            return
        self._stopped, self._panel.play.label = threading.Event(), "Stop"
        # A daemon, so that Ctrl-C does not wait for the last step.
        threading.Thread(target=self._play, args=[self._stopped], daemon=True).start()

    def _play(self, stopped: threading.Event) -> None:
        """On from where it was stopped, or from the scan if it is at the end."""
        slider, last = self._panel.step, self._panel.steps + 1
        while self._is_open():
            slider.value = (slider.value + 1) % (last + 1)
            if slider.value != last and stopped.wait(STEP_SECONDS):
                return
            if slider.value == last:  # it may also have been dragged there meanwhile
                self._stop()
                return

    def _stop(self) -> None:
        self._stopped.set()
        self._panel.play.label = "Play"

    def _export(self) -> None:
        panel, selection, format = self._panel, self._selection(), self._panel.format.value
        stem = panel.completion.value.lower().replace(" ", "_")
        if panel.as_shown.value and panel.shows_surface:
            stem += "_shown"
        else:
            selection = Selection(selection.completion, selection.coloring, cut=None)
        if (content := self._display.export(selection, format)) is None:
            self._client.add_notification("Nothing to export", "Lower the confidence to show more.")
        else:
            self._client.send_file_download(f"{stem}.{format}", content, save_immediately=True)
