"""The page in a real browser."""

import base64
import io
import json
import os
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from medfeat.report.charts import STYLES
from tests.report.studies import AWKWARD

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
FAULTS = """
const faults = [];
document.querySelectorAll('details').forEach(item => item.open = true);
if (document.documentElement.scrollWidth > innerWidth) faults.push('the page scrolls sideways');
for (const image of document.images) if (!image.naturalWidth) faults.push('a broken picture');
for (const text of document.querySelectorAll('svg text')) {
  const box = text.getBoundingClientRect(), frame = text.closest('svg').getBoundingClientRect();
  const scale = Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b);
  const size = parseFloat(getComputedStyle(text).fontSize) * scale;
  if (size < 8.5) faults.push('tiny: ' + text.textContent);
  if (box.left < frame.left - 1 || box.right > frame.right + 1 || box.bottom > frame.bottom + 1)
    faults.push('cut off: ' + text.textContent);
}
for (const table of arguments[0] ? document.querySelectorAll('.scroll') : [])
  if (table.scrollWidth > table.clientWidth + 1) faults.push('too wide: ' + table.ariaLabel);
return faults;
"""


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS.split() + ["--no-sandbox"] * as_root:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture(params=["awkward_run", "detection_run"])
def address(request):
    return (request.getfixturevalue(request.param).folder / "report.html").as_uri()


def show(browser, address, width, media="screen"):
    size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})
    browser.get(address)


def test_no_console_error_and_no_request(browser, address):
    browser.get("about:blank")
    browser.get_log("performance")
    show(browser, address, 1280)
    events = [json.loads(item["message"])["message"] for item in browser.get_log("performance")]
    sent = [e["params"]["request"]["url"] for e in events if e["method"].endswith("WillBeSent")]
    assert [url for url in sent if not url.startswith("data:")] == [address]
    assert browser.get_log("browser") == []


@pytest.mark.parametrize(("width", "media"), [(1280, "screen"), (375, "screen"), (672, "print")])
def test_it_is_readable(browser, address, width, media):
    show(browser, address, width, media)
    tables_must_fit = width > 375
    assert browser.execute_script(FAULTS, tables_must_fit) == []


def test_it_prints_on_a_few_pages(browser, address):
    show(browser, address, 1280, "")
    printed = base64.b64decode(browser.print_page())
    assert 3 <= len(re.findall(rb"/Type\s*/Page\b", printed)) <= 12


def test_labels_are_shown_as_typed(browser, awkward_run):
    show(browser, (awkward_run.folder / "report.html").as_uri(), 1280)
    text = browser.execute_script("return document.body.innerText")
    assert all(label in text for label in AWKWARD)
    assert "<b>" not in text.replace("<b>tuned", "")
    assert browser.title == "</title>: evaluation report"
    assert browser.execute_script("return document.scripts.length") == 0


@pytest.mark.parametrize("blindness", ["protanopia", "deuteranopia", "tritanopia"])
def test_right_and_wrong_differ_for_colour_blind_readers(browser, blindness):
    from skimage.color import deltaE_ciede2000, rgb2lab

    boxes = "".join(f"<div style='height:20px;background:{s.colour}'></div>" for s in STYLES)
    show(browser, f"data:text/html,<body style='margin:0'>{boxes}".replace("#", "%23"), 100)
    browser.execute_cdp_cmd("Emulation.setEmulatedVisionDeficiency", {"type": blindness})
    shot = Image.open(io.BytesIO(browser.get_screenshot_as_png())).convert("RGB")
    browser.execute_cdp_cmd("Emulation.setEmulatedVisionDeficiency", {"type": "none"})
    seen = rgb2lab(np.array(shot)[10:80:20, 50])
    distances = deltaE_ciede2000(*np.broadcast_arrays(seen[:, None], seen))
    assert distances[0, 1] > 30
    assert distances[np.triu_indices(len(STYLES), 1)].min() > 8
    assert len({style.dashes for style in STYLES}) == len(STYLES)
