import io
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from urllib.request import urlopen

import numpy as np
import pytest
import trimesh
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from amodal import Result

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
NAME = "\"'><b id=made>*a* {1+1} [x](y) &amp; b.ply"
PANEL = 330  # pixels
# Without a graphics card, drawing at the full rate takes every core.
FEW_FRAMES = """
window.requestAnimationFrame = (draw) => setTimeout(() => draw(performance.now()), 150);
window.cancelAnimationFrame = clearTimeout;
"""
PATIENCE = 90  # seconds, for software rendering on a busy machine
COMMAND = [sys.executable, "-m", "amodal", "view"]


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def viewer(known_room):
    with known_room(name=NAME).show(port=0, block=False) as viewer:
        yield viewer


@pytest.fixture
def visit(browser):
    """Opens a tab on a viewer."""
    context, elsewhere = browser.new_context(), []
    context.set_default_timeout(1000 * PATIENCE)
    context.add_init_script(FEW_FRAMES)

    def refuse(route):
        elsewhere.append(route.request.url)
        route.abort()

    def visit(viewer, width=900):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 720})
        page.route(lambda url: not url.startswith((viewer.url, f"blob:{viewer.url}")), refuse)
        page.goto(viewer.url)
        page.add_style_tag(content="[role=alert] { display: none }")  # of software rendering
        return page

    yield visit
    context.close()
    assert not elsewhere  # it works offline


def counts(page):
    """The scene, with how many of its pixels are drawn at all, and how many in each colour."""
    width = page.viewport_size["width"] - PANEL
    shot = page.screenshot(clip={"x": 0, "y": 0, "width": width, "height": 720})
    red, green, blue = np.array(Image.open(io.BytesIO(shot)).convert("RGB"), int).T
    return {
        "picture": red + green + blue,
        "drawn": (np.minimum(red, blue) < 235).sum(),
        "blue": (blue > red + 60).sum(),
        "green": (green > np.maximum(red, blue) + 40).sum(),
        "red": (red > green + 40).sum(),
        "orange": (red > blue + 100).sum(),
    }


def changed(one, other):
    return (np.abs(one["picture"] - other["picture"]) > 20).sum()


def until(page, holds):
    deadline = time.monotonic() + PATIENCE
    while not holds(seen := counts(page)):
        assert time.monotonic() < deadline, seen
        page.wait_for_timeout(300)
    return seen


def choose(page, label, option):
    page.get_by_label(label, exact=True).first.click()
    page.get_by_role("option", name=option).click()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def download(page):
    with page.expect_download() as download:
        button(page, "Download").click()
    return trimesh.load(download.value.path(), "ply", process=False)


def is_framed(seen):
    """Something is drawn, and none of it touches the picture's edge."""
    drawn = seen["picture"] < 700
    return seen["blue"] > 1000 and drawn[3:-3, 3:-3].sum() == drawn.sum()


def test_the_page_draws_the_result_and_follows_its_controls(visit, viewer, known_room):
    page = visit(viewer)
    until(page, lambda now: now["drawn"] > 50_000 and now["blue"] > 5000 and now["orange"] > 50)
    expect(page.get_by_text(NAME, exact=True)).to_be_visible()
    expect(page).to_have_title(f"{NAME} - amodal")
    assert page.locator("#made").count() == 0
    expect(
        page.get_by_text(f"1 should reveal {known_room().next_views()[0].gain:.0f} m²")
    ).to_be_visible()
    page.get_by_label("Next views").click()
    first = until(page, lambda now: now["orange"] == 0)

    confidence = page.get_by_role("slider").first
    confidence.press("End")
    until(page, lambda now: now["drawn"] < 500)
    confidence.press("Home")
    until(page, lambda now: changed(now, first) < 100)

    choose(page, "Colour", "Where samples differ")  # about the crate alone
    expect(page.get_by_text("20 cm or more")).to_be_visible()
    until(page, lambda now: now["blue"] == 0 and 500 < now["red"] < 10_000)
    choose(page, "Colour", "Seen or guessed")
    choose(page, "Showing", "Sample 1")  # which lacks the crate
    until(page, lambda now: 1000 < changed(now, first) < 10_000)

    choose(page, "Colour", "Scan colours")
    until(page, lambda now: now["green"] > 10_000)
    page.get_by_role("slider").last.press("ArrowLeft")  # the chain's last step, as grey voxels
    until(page, lambda now: now["drawn"] > 50_000 and now["green"] == 0)


def test_each_tab_has_its_own_cut_away_and_exports_it_only_when_asked(visit, viewer, known_room):
    def standing(page):
        """Where the walls that are left lie, from the middle of the room."""
        vertices = known_room().record.scan.frame.to_level(download(page).vertices)
        return vertices[vertices[:, 2] > 1, :2].mean(axis=0) - [2, 1.5]

    one = visit(viewer)
    until(one, lambda now: now["blue"] > 5000 and now["orange"] > 50)
    assert np.allclose(download(one).vertices, known_room().best.vertices, atol=0.01)
    before = counts(one)

    other = visit(viewer)
    until(other, lambda now: now["blue"] > 5000)
    other.mouse.move(100, 30)
    other.mouse.down()
    other.mouse.move(460, 30)  # half a turn
    other.mouse.up()
    choose(other, "Colour", "Scan colours")
    until(other, lambda now: now["green"] > 5000)
    for page in (one, other):
        page.get_by_label("Cut as shown").click()
    walls, deadline = standing(one), time.monotonic() + PATIENCE
    while walls @ standing(other) > -0.1:  # the camera glides
        assert time.monotonic() < deadline
    assert changed(counts(one), before) < 100


def test_steps_are_named_and_play_can_be_stopped(visit, viewer, monkeypatch):
    monkeypatch.setattr("amodal.view.tab.STEP_SECONDS", 10 * PATIENCE)
    page = visit(viewer)
    expect(page.get_by_text("The finished surface", exact=True)).to_be_visible()
    for name in ("The scan", "Voxels after step 1 of 2"):
        button(page, "Play").click()
        expect(page.get_by_text(name, exact=True)).to_be_visible()
        button(page, "Stop").click()
    expect(page.get_by_text("Voxels: guessed")).to_be_visible()
    expect(page.get_by_text("Only for the finished surface.").first).to_be_visible()
    for label in ("Colour", "Cut as shown"):
        expect(page.get_by_label(label, exact=True).first).to_be_disabled()
    expect(button(page, "Play")).to_be_visible()
    monkeypatch.setattr("amodal.view.tab.STEP_SECONDS", 0)
    button(page, "Play").click()
    expect(page.get_by_text("The finished surface", exact=True)).to_be_visible()
    expect(button(page, "Play")).to_be_visible()
    expect(page.get_by_label("Colour", exact=True).first).to_be_enabled()


def test_a_narrow_window_holds_the_scene_and_idle_controls_say_why(visit, known_room):
    record = known_room().record
    bare = Result(replace(record, estimate=replace(record.estimate, samples=(), steps=())))
    outside = replace(known_room().next_views()[0], position=record.scan.frame.to_scan([-3, 5, 4]))
    with bare.show(port=0, block=False, views=[outside]) as viewer:
        page = visit(viewer, width=620)
        until(page, lambda now: is_framed(now) and now["orange"] > 20)
        for control, reason in [
            (button(page, "Next sample"), "There are no samples"),
            (button(page, "Play"), "--keep-steps"),
            (page.get_by_label("Close-up"), "All detail is drawn"),
        ]:
            expect(control).to_be_disabled()
            expect(page.get_by_text(reason)).to_be_visible()
        page.set_viewport_size({"width": 380, "height": 720})  # a phone, with the panel below
        page.wait_for_function("document.querySelector('canvas').clientWidth == 380")
        expect(page.get_by_text("room.ply", exact=True)).to_be_visible()
        assert page.get_by_text("amodal", exact=True).bounding_box()["y"] > 500


def test_the_command_serves_on_loopback_until_it_is_stopped(known_room, tmp_path):
    known_room().save(tmp_path)
    with subprocess.Popen([*COMMAND, tmp_path, "--port", "0"], stdout=subprocess.PIPE) as process:
        try:
            url = next(line for line in process.stdout if line.startswith(b"Open")).split()[1]
            assert url.startswith(b"http://127.0.0.1:")
            with urlopen(url.decode()) as answer:
                assert b"<html" in answer.read()
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) == 0


def test_a_busy_port_and_a_folder_that_is_no_result_are_explained(known_room, tmp_path):
    def refusal(*arguments):
        done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, timeout=120)
        assert done.returncode == 2 and "Traceback" not in done.stderr
        return done.stderr

    assert f"{tmp_path}: is not a result" in refusal(tmp_path)
    known_room().save(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert f"port {port} is in use" in refusal(tmp_path, "--port", port)
