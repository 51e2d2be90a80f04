"""The pages in a real Chromium. MOTORLOOP_SCREENSHOTS names a folder to keep pictures of them."""

import os
import shutil
from pathlib import Path

import pytest

import motorloop
from motorloop.training.spread import write_sweep
from tests.conftest import REPOSITORY

pytestmark = pytest.mark.long
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True},
}
LONG_NAME = "penalties.rates=0.001,learner.learning_rate=0.003,seed=1"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the extra `browser`")
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip("no Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=[*QUIET, "--disable-gpu"])


@pytest.fixture(scope="module")
def pages(browser, tmp_path_factory):
    folder, stored = tmp_path_factory.mktemp("pages"), REPOSITORY / "tests" / "formats" / "2"
    several = stored.parent / "1" / "sac"  # of conditions
    runs = [shutil.copytree(several, folder / "sweep" / n) for n in ("seed=0", LONG_NAME)]
    write_sweep(folder / "sweep", {f"penalties.rates={x}": [run] for x, run in enumerate(runs)})
    others = [shutil.copytree(stored / name, folder / name) for name in ("bptt", "curiosity")]
    return {
        "sweep": motorloop.report(folder / "sweep"),
        "run": motorloop.report(runs[1]),
        "comparison": motorloop.report(*runs, *others, out=folder / "comparison.html"),
    }


@pytest.fixture(params=SCREENS)
def visit(request, browser, pages):
    context, faults = browser.new_context(**SCREENS[request.param], offline=True), []

    context.set_default_timeout(10_000)

    def opened(name):
        page, address = context.new_page(), pages[name].as_uri()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda r: r.url.startswith((address, "data:")) or faults.append(r.url))
        page.goto(address)
        if folder := os.environ.get("MOTORLOOP_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{request.param}.png"), full_page=True)
        return page

    yield opened
    context.close()
    assert not faults


@pytest.mark.parametrize("name", ["run", "sweep", "comparison"])
def test_a_page_fits_the_screen_and_can_be_read(visit, name):
    page = visit(name)
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    # A figure's lettering is lost if it is shown at much under its own size.
    share = "image => image.getBoundingClientRect().width / image.naturalWidth"
    shares = page.evaluate(f"[...document.images].map({share})")
    assert shares and min(shares) > 0.6
    page.locator("nav a").last.click()
    assert page.locator("section").last.evaluate("s => s.getBoundingClientRect().top < innerHeight")


def test_the_player_plays_pauses_and_changes_trial(visit):
    page = visit("run")
    drawing = "document.getElementById('view').toDataURL()"

    def after_some_frames():
        page.evaluate(
            "async () => { for (let i = 6; i--;) await new Promise(requestAnimationFrame) }"
        )
        return page.evaluate(drawing)

    page.locator("#view").scroll_into_view_if_needed()
    assert len({after_some_frames() for _ in range(3)}) > 1
    page.click("#pause")
    still = after_some_frames()
    assert page.inner_text("#pause") == "Play" and after_some_frames() == still
    page.select_option("#trial", index=1)
    assert after_some_frames() != still
