"""Headless Chromium, for tests of the pages."""

import json
import os
import re
import shutil
from contextlib import contextmanager

import pytest
from selenium.webdriver import Chrome, ChromeOptions, ChromeService

# Without these, Chromium itself calls its maker.
_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)


class Browser(Chrome):
    def texts(self, selector):
        """Read in one step, since the page may replace an element at any moment."""
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText.trim())"
        return self.execute_script(script, selector)

    def shows(self, selector):
        script = "return document.querySelector(arguments[0]).checkVisibility()"
        return self.execute_script(script, selector)

    def complaints(self):
        """What the console has shown since this was last asked."""
        return [entry["message"] for entry in self.get_log("browser")]

    def requests(self):
        """The addresses that pages have asked for since this was last asked."""
        events = (json.loads(entry["message"])["message"] for entry in self.get_log("performance"))
        sent = (event for event in events if event["method"] == "Network.requestWillBeSent")
        urls = (event["params"]["request"]["url"] for event in sent)
        return {url for url in urls if not url.startswith(("data:", "chrome:"))}

    def set_width(self, width):
        metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def set_media(self, media="screen", scheme="light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media, "features": features})

    def cut_off(self, selector):
        """The text of those elements that are hidden, or that stick out of the window."""
        script = """return [...document.querySelectorAll(arguments[0])].filter(e => e.textContent
            && (!e.checkVisibility() || e.getBoundingClientRect().right > innerWidth)
        ).map(e => e.textContent)"""
        return self.execute_script(script, selector)

    def read_chart(self, selector, *keys):
        """Press keys on a chart, and return the lines of its readout."""
        self.find_element("css selector", f"{selector} .drawing").send_keys(*keys)
        return self.readout(selector)

    def readout(self, selector):
        return list(filter(None, self.texts(f"{selector} .readout")[0].splitlines()))

    def overflows(self):
        page = "document.documentElement"
        return self.execute_script(f"return {page}.scrollWidth > {page}.clientWidth")


def address(command):
    """Of a running command's dashboard."""
    return re.search(r"dashboard: (http\S+)", command.says("dashboard: http").err)[1]


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (program and (driver := shutil.which("chromedriver"))):
        pytest.skip("chromium and chromedriver are not both on PATH")
    options = ChromeOptions()
    options.binary_location = program
    for flag in _FLAGS.split():
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # it will not start as root otherwise
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with Browser(options, ChromeService(driver)) as browser:
        yield browser
