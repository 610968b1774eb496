"""Drives samples/browser in headless Chromium, and compares the page's pixels with NumPy's.

Usage: browser_test.py STRIDEGEN [SCREENSHOT.png]
"""

import base64
import functools
import http.server
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent


class Browser:
    """One tab, through the DevTools protocol on a pair of pipes."""

    def __init__(self, profile: Path) -> None:
        # The protocol's descriptors are 3 and 4. No name resolves, so nothing leaves this machine.
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe"]
        flags += [f"--user-data-dir={profile}", "--window-size=1200,760", "--no-proxy-server"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.received = b""
        self.address: dict[str, str] = {}
        tab = self.ask("Target.createTarget", url="about:blank")
        self.address = self.ask("Target.attachToTarget", flatten=True, **tab)

    def ask(self, method: str, **parameters: object) -> dict[str, Any]:
        assert self.process.stdin and self.process.stdout
        request = {"id": 1, "method": method, "params": parameters, **self.address}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while True:
            while b"\0" not in self.received:
                more = self.process.stdout.read(1 << 20)
                assert more, "Chromium has ended"
                self.received += more
            text, self.received = self.received.split(b"\0", 1)
            if "id" in (answer := json.loads(text)):
                assert "error" not in answer, answer
                return dict(answer["result"])

    def evaluate(self, script: str) -> Any:
        done = self.ask("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in done, done
        return done["result"].get("value")

    def new_status(self, old: str = "Loading…") -> str:
        for _ in range(600):
            status = self.evaluate("document.getElementById('status')?.textContent")
            if status not in (None, old):
                return str(status)
            time.sleep(0.1)
        raise TimeoutError(f"the page still says {old}")

    def pixels(self, canvas: str) -> np.ndarray:
        height, width, text = self.evaluate(
            f"""((c) => [c.height, c.width, c.getContext("2d").getImageData(0, 0, c.width, c.height)
                         .data.join(" ")])(document.getElementById("{canvas}"))"""
        )
        return np.array(text.split(), np.uint8).reshape(height, width, 4)


def sharpened(view: np.ndarray, amount: float) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(view.astype(float), ((2, 2), (2, 2), (0, 0)), "edge"), (5, 5), (0, 1)
    )
    taps = np.array([1, 4, 6, 4, 1]) / 16
    blur = np.einsum("yxcij,i,j->yxc", windows, taps, taps)
    return np.asarray(np.clip(view + amount * (view - blur) + 0.5, 0, 255), np.uint8)


def check_result(browser: Browser, status: str, amount: float, step: int) -> tuple[int, int]:
    shown = re.fullmatch(r"(\d+) . (\d+) pixels at \((\d+), (\d+)\) in [\d.]+ ms", status)
    assert shown, status
    width, height, x, y = map(int, shown.groups())
    view = browser.pixels("picture")[y : y + height, x : x + width][:, ::step]
    result = browser.pixels("result")
    assert np.array_equal(result, sharpened(view, amount))
    assert not np.array_equal(result, view)
    print(status)
    return width, height


def use_page(browser: Browser, url: str) -> None:
    browser.ask("Page.navigate", url=url)
    assert check_result(browser, browser.new_status(), 2, 1) == (640, 400)
    for path in sys.argv[2:]:
        Path(path).write_bytes(base64.b64decode(browser.ask("Page.captureScreenshot")["data"]))

    browser.evaluate("amount.value = -1; mirror.click()")
    check_result(browser, browser.new_status(), -1, -1)

    box = browser.evaluate("picture.getBoundingClientRect().toJSON()")
    before = browser.new_status()
    for kind, x, y in ("mousePressed", 200, 150), ("mouseMoved", 31, 40), ("mouseReleased", 31, 40):
        where = {"x": box["left"] + x, "y": box["top"] + y}
        browser.ask("Input.dispatchMouseEvent", type=kind, button="left", **where)
    width, _ = check_result(browser, browser.new_status(before), -1, -1)
    assert abs(width - 169 * 1280 / box["width"]) < 4


def main() -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        site = Path(shutil.copytree(HERE.parents[1] / "samples/browser", Path(name) / "site"))
        subprocess.run(
            [sys.argv[1], "compile", "sharpen.te", "--triple", "wasm32-wasi", "--emit", "shared"],
            cwd=site,
            env={**os.environ, "CC": "clang-19 --target=wasm32-wasi"},
            check=True,
        )
        files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=str(site))
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), files)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = Browser(Path(name) / "profile")
        try:
            use_page(browser, f"http://127.0.0.1:{server.server_port}/")
        finally:
            browser.process.terminate()
            browser.process.wait()


if __name__ == "__main__":
    main()
