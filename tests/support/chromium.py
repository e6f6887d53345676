"""Finds Chromium for the browser tests. Run as a module, it installs one if there is none."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright


def find_chromium(playwright):
    names = (os.environ.get("WES_TEST_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    own = playwright.chromium.executable_path
    return next(filter(None, map(shutil.which, names)), own if Path(own).exists() else None)


def provide_chromium():
    with sync_playwright() as playwright:
        if find_chromium(playwright):
            return
        # A system package brings its libraries along, which Playwright's download does not.
        if shutil.which("apt-get") and os.geteuid() == 0:
            subprocess.run(["apt-get", "update", "-qq"])
            subprocess.run(["apt-get", "install", "-y", "-qq", "chromium"], stdout=subprocess.DEVNULL)
        if not find_chromium(playwright):
            subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"])
        if not find_chromium(playwright):
            sys.exit("No Chromium could be installed. Install it, or name a browser in WES_TEST_CHROMIUM.")


if __name__ == "__main__":
    provide_chromium()
