"""The page in Chromium, against `resight serve`."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from footage import film, person
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from resight import Gallery

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
ODD_NAME = "<img src=x onerror=alert(1)>"
HAND_OVER = """([kind, bytes]) => {
  const data = new DataTransfer();
  data.items.add(new File([new Uint8Array(bytes)], "given.png"));
  document.dispatchEvent(kind === "drop" ? new DragEvent(kind, { dataTransfer: data })
                                         : new ClipboardEvent(kind, { clipboardData: data }));
}"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def link(toy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    store = Gallery(folder / "store")
    for minute, camera in enumerate(["door", ODD_NAME]):
        video = folder / f"{minute}.mp4"
        boxes = film(video, {1: (1, 9), 2: (3, 12), 3: (6, 15)}, camera=1 + 2 * minute)
        store.add(video, boxes=boxes, camera=camera, start=f"2026-05-04T09:0{minute}Z", model=toy)
    command = [sys.executable, "-m", "resight", "serve", store, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()
        server.terminate()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, link):
    assert link.startswith("http://127.0.0.1:")
    with browser.new_page(timezone_id="Europe/Paris", locale="en-GB") as opened:
        faults = []
        opened.on("pageerror", lambda error: faults.append(error))
        opened.on("dialog", lambda dialog: faults.append(dialog.message))
        opened.goto(link)
        expect(opened.locator(".card")).to_have_count(6)
        yield opened
        assert not faults


def expect_person_2_first(page):
    expect(page.locator("#heading")).to_have_text("The 6 nearest of 6 items")
    expect(page.locator(".card").first).to_contain_text("11:00:00–11:00:01")
    with page.expect_download() as saved:
        page.get_by_role("button", name="Save as CSV").click()
    assert [line.split(",")[7] for line in Path(saved.value.path()).read_text().splitlines()[1:3]] == [
        "2",
        "2",
    ]


@pytest.mark.parametrize("kind", ["drop", "paste"])
def test_a_crop_is_searched_at_once(page, tmp_path, kind):
    person(2).save(tmp_path / "p.png")
    page.evaluate(HAND_OVER, [kind, list((tmp_path / "p.png").read_bytes())])
    expect_person_2_first(page)
    expect(page.locator(".lane > span")).to_have_text([ODD_NAME, "door", "4 May 2026"])
    expect(page.locator(".mark")).to_have_count(6)
    page.wait_for_function("() => document.querySelector('.card img').naturalHeight === 128")


def test_a_box_is_drawn_on_a_frame(page, tmp_path):
    frame = Image.new("RGB", (400, 200))
    frame.paste(person(1), (20, 30))
    frame.paste(person(2), (200, 30))
    frame.save(tmp_path / "frame.png")
    page.locator("#file").set_input_files(tmp_path / "frame.png")
    expect(page.get_by_role("dialog")).to_be_visible()
    stage = page.locator("#stage").bounding_box()
    page.mouse.move(stage["x"] + 264, stage["y"] + 158)
    page.mouse.down()
    page.mouse.move(stage["x"] + 200, stage["y"] + 30)
    page.mouse.up()
    expect(page.get_by_label("Width")).to_have_value("64")
    page.keyboard.press("Enter")
    expect_person_2_first(page)


def test_the_keyboard_searches_from_results_and_joins_them(page):
    page.get_by_role("button", name="Reset filters").press("Tab")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".card").nth(1)).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#heading")).to_have_text("The 5 nearest of 5 items")
    expect(page.locator(".card").first).to_contain_text(ODD_NAME)
    page.keyboard.press("+")
    expect(page.locator("#query li")).to_have_count(2)
    expect(page.locator(".card")).to_have_count(4)
    page.get_by_role("button", name="Back").press("Enter")
    expect(page.locator(".card")).to_have_count(5)


def test_filters_and_what_the_page_says_when_it_has_nothing(page, tmp_path):
    page.locator(".card").first.click()
    page.get_by_role("checkbox", name="door").check()
    expect(page.locator(".card")).to_have_count(2)
    page.get_by_label("From").fill("2026-05-04T11:00:30")
    expect(page.locator("#advice")).to_contain_text("widen the period")
    page.get_by_role("button", name="Reset filters").click()
    expect(page.locator(".card")).to_have_count(5)
    (tmp_path / "notes.png").write_text("text")
    page.locator("#file").set_input_files(tmp_path / "notes.png")
    expect(page.get_by_role("alert")).to_contain_text("notes.png is not a picture")
    page.route("**/api/**", lambda route: route.abort())
    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_role("alert")).to_contain_text("Run `resight serve` again")
