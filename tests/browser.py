"""Drives the system's Chromium through its DevTools pipe, with real key and mouse events and no network."""

import base64
import contextlib
import itertools
import json
import os
import shutil
import subprocess
import sys

import pytest
from support import eventually

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync "
    "--disable-component-update --remote-debugging-pipe --hide-scrollbars"
)
# Chromium reads descriptor 3 and writes 4.
PIPED = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null'
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, " ": 32, "End": 35, "Home": 36}
KEY_CODES |= {"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
SHIFT = 8


@contextlib.contextmanager
def chromium(profile):
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program or sys.platform == "win32":
        pytest.skip("no Chromium")
    command = [program, *FLAGS.split(), "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={profile}"]
    command += ["--no-sandbox"] * (os.geteuid() == 0)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["sh", "-c", PIPED, "sh", *command], **pipes) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()


class Tab:
    """`mishaps` are the page's exceptions, dialogs, refusals by its policy, and requests for anything."""

    def __init__(self, process):
        self._process, self._unread, self._ids, self._session = process, b"", itertools.count(1), {}
        self.mishaps, self._url = [], None
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1280, 900)

    def call(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != request["id"]:
            self._note(message.get("method"), message.get("params"))
        assert "error" not in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read1(1 << 20)
            assert more, "Chromium has gone"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def _note(self, method, params):
        assert method != "Page.javascriptDialogOpening", params
        if method == "Runtime.exceptionThrown" or (method == "Log.entryAdded" and _is_error(params)):
            self.mishaps.append(params)
        if method == "Network.requestWillBeSent":
            url = params["request"]["url"]
            self.mishaps += [] if url == self._url or url.startswith("data:") else [url]

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def open(self, page):
        self.mishaps, self._url = [], page.as_uri()
        self.call("Page.navigate", url=self._url)
        ready = f"location.href === {json.dumps(self._url)} && document.readyState === 'complete'"
        eventually(lambda: self(f"{ready} && !document.querySelector('#screen')?.hidden") or self.mishaps)
        assert self.mishaps == []
        self("document.querySelector('#player')?.scrollIntoView()")

    def __call__(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)")

    def box(self, selector):
        return self(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")

    def press(self, *keys, shift=False):
        for key in keys:
            event = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0), "modifiers": SHIFT * shift}
            typed = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
            self.call("Input.dispatchKeyEvent", type="keyDown", text=typed, **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def click(self, selector, across=0.5, down=0.5):
        box = self.box(selector)
        place = {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **place)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def picture(self, selector):
        box = self.box(selector)
        clip = {
            "x": box["x"],
            "y": box["y"] + self("scrollY"),
            "width": box["width"],
            "height": box["height"],
        }
        shot = self.call("Page.captureScreenshot", clip=clip | {"scale": 1}, captureBeyondViewport=True)
        return base64.b64decode(shot["data"])


def _is_error(params):
    return params["entry"]["level"] == "error"
