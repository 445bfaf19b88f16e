"""Chromium, and a viewer to point it at."""

import contextlib
import shutil
import threading

import pytest
from playwright.sync_api import sync_playwright
from werkzeug.serving import make_server

from pipelines.viewer.app import make_app
from pipelines.viewer.library import Library

ODD = "</script><img src=x onerror=alert(1)>{{7*7}}"
WIDTHS = 1280, 390

_OFFLINE = "--disable-background-networking", "--disable-component-update", "--disable-sync"


@contextlib.contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--no-first-run", *_OFFLINE]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@contextlib.contextmanager
def viewer(*paths):
    server = make_server("127.0.0.1", 0, make_app(Library(list(map(str, paths)))), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()


def cut_off(page):
    """At each width: the page if it scrolls sideways, and each card that hides part of its text."""
    found = []
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        found += page.evaluate(
            """[document.documentElement, ...document.querySelectorAll(".card:not([role=region])")]
            .filter(one => one.scrollWidth > one.clientWidth + 1)
            .map(one => innerWidth + " " + one.innerText.slice(0, 60))"""
        )
    return found
