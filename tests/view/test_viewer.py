import io
import shutil
import signal
import socket
import subprocess
import sys
import time
from urllib.request import urlopen

import numpy as np
import pytest
import trimesh
from PIL import Image
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
NAME = "<b id=made>*a* {1+1} [x](y) & b.ply"
PATIENCE = 90  # seconds, for software rendering on a busy machine
COMMAND = [sys.executable, "-m", "amodal", "view"]


@pytest.fixture
def page(den):
    if CHROMIUM is None:
        pytest.skip("chromium is not on the PATH")
    with den(name=NAME).show(port=0, block=False) as viewer, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        page, elsewhere = browser.new_page(viewport={"width": 900, "height": 640}), []
        page.set_default_timeout(1000 * PATIENCE)

        def refuse(route):
            elsewhere.append(route.request.url)
            route.abort()

        page.route(lambda url: not url.startswith((viewer.url, f"blob:{viewer.url}")), refuse)
        page.goto(viewer.url)
        page.add_style_tag(content="[role=alert] { display: none }")  # of software rendering
        yield page
        browser.close()
    assert not elsewhere  # it works offline


def counts(page):
    """The scene, with how many of its pixels are drawn at all, and how many in each colour."""
    shot = page.screenshot(clip={"x": 0, "y": 0, "width": 560, "height": 640})
    red, green, blue = np.array(Image.open(io.BytesIO(shot)).convert("RGB"), int).T
    return {
        "picture": red + green + blue,
        "drawn": (np.minimum(red, blue) < 235).sum(),
        "blue": (blue > red + 60).sum(),
        "green": (green > np.maximum(red, blue) + 40).sum(),
        "orange": (red > blue + 100).sum(),
    }


def changed(one, other):
    return (np.abs(one["picture"] - other["picture"]) > 20).sum()


def until(page, holds):
    deadline = time.monotonic() + PATIENCE
    while not holds(seen := counts(page)):
        assert time.monotonic() < deadline, seen
    return seen


def choose(page, label, option):
    page.get_by_label(label, exact=True).first.click()
    page.get_by_role("option", name=option).click()


def test_the_page_draws_the_result_and_follows_its_controls(page, den):
    until(page, lambda now: now["drawn"] > 50_000 and now["blue"] > 5000 and now["orange"] > 50)
    expect(page.get_by_text(NAME, exact=True)).to_be_visible()
    assert page.locator("#made").count() == 0
    page.get_by_label("Next views").click()
    first = until(page, lambda now: now["orange"] == 0)

    confidence = page.get_by_role("slider").first
    confidence.press("End")
    until(page, lambda now: now["drawn"] < 500)
    confidence.press("Home")
    until(page, lambda now: changed(now, first) < 100)

    choose(page, "Showing", "Sample 1")  # which lacks the crate
    until(page, lambda now: 1000 < changed(now, first) < 10_000)

    choose(page, "Colour", "Scan colours")
    cut = until(page, lambda now: now["green"] > 10_000)
    page.get_by_label("Cut away").click()
    until(page, lambda now: now["drawn"] > 1.02 * cut["drawn"])
    with page.expect_download() as download:
        page.get_by_role("button", name="Export what is shown").click()
    exported = trimesh.load(download.value.path(), "ply", process=False)
    assert np.allclose(exported.vertices, den().samples[1].vertices, atol=0.01)

    page.get_by_role("slider").last.press("ArrowLeft")  # the chain's last step, as grey voxels
    until(page, lambda now: now["drawn"] > 50_000 and now["green"] == 0)
    page.get_by_role("button", name="Play").click()  # which ends on the surface
    expect(page.get_by_role("button", name="Export what is shown")).to_be_enabled(
        timeout=1000 * PATIENCE
    )
    until(page, lambda now: now["green"] > 10_000)


def test_the_command_serves_on_loopback_until_it_is_stopped(den, tmp_path):
    den().save(tmp_path)
    with subprocess.Popen([*COMMAND, tmp_path, "--port", "0"], stdout=subprocess.PIPE) as process:
        try:
            url = next(line for line in process.stdout if line.startswith(b"Open")).split()[1]
            assert url.startswith(b"http://127.0.0.1:")
            with urlopen(url.decode()) as answer:
                assert b"<html" in answer.read()
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) == 0


def test_a_busy_port_and_a_folder_that_is_no_result_are_explained(den, tmp_path):
    def refusal(*arguments):
        done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, timeout=120)
        assert done.returncode == 2 and "Traceback" not in done.stderr
        return done.stderr

    assert f"{tmp_path}: is not a result" in refusal(tmp_path)
    den().save(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert f"port {port} is in use" in refusal(tmp_path, "--port", port)
