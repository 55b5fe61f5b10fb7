"""Make the README's picture: a screenshot of the page that ``deciban explain --html`` writes.

Run as ``python docs/images/make_explanation.py``. It needs Playwright, and Chromium on PATH.
"""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

import deciban
from deciban.report import to_html

TEXT = "Vamos comer algo no centro antes de visitar o museu."

with sync_playwright() as driver:
    browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 900, "height": 900}, device_scale_factor=2)
    page.set_content(to_html(deciban.load("languages").explain(TEXT)))
    chart = page.wait_for_selector("#running > svg").bounding_box()
    page.locator(".text i").last.hover()
    frame = {"x": 0, "y": 0, "width": 900, "height": chart["y"] + chart["height"] + 8}
    page.screenshot(path=Path(__file__).with_name("explanation.png"), clip=frame)
