"""A result, served to any number of browser tabs."""

import html
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from amodal.result.result import Result
from amodal.result.views.proposing import View
from amodal.view.display import Display
from amodal.view.marks import marks_of
from amodal.view.panel import add_heading
from amodal.view.server import start_server, url_of
from amodal.view.stage import set_stage
from amodal.view.tab import Tab

if TYPE_CHECKING:
    from viser import ClientHandle


class Viewer:
    """Serves a result at `url` until it is closed. Each tab has its own controls and cut-away."""

    def __init__(
        self, result: Result, host: str, port: int | None, views: Sequence[View] | None = None
    ) -> None:
        self._server = start_server(host, port)
        self.url = url_of(self._server)
        self._closed = threading.Event()
        try:
            self._display = display = Display(result)
            views = result.next_views() if views is None else views
            self._marks = marks_of(views, result, display.best)
            ends = [end for mark in self._marks for end in (mark.position, mark.target)]
            set_stage(self._server, np.vstack([display.best.vertices, *ends]), display.viewpoint)
            add_heading(self._server.gui, result.record)
            self._server.on_client_connect(self._welcome)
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

    def _welcome(self, client: "ClientHandle") -> None:
        """The tab lives on in its client's callbacks, and goes when the client does."""

        def is_open() -> bool:
            return client.client_id in self._server.get_clients()

        Tab(client, self._display, self._marks, is_open)
