"""Opens a folder's page in headless Chromium, whose SwiftShader gives it WebGPU with no GPU."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import pytest

FLAGS = """--headless --remote-debugging-pipe --enable-unsafe-webgpu --disable-quic --no-first-run
--use-webgpu-adapter=swiftshader --disable-background-networking --disable-component-update
--disable-sync""".split()
SECONDS = 600


class Page:
    """Speaks the DevTools protocol, whose messages are JSON that ends in a zero byte."""

    def __init__(self, process, url):
        self._process, self._ids, self._session = process, count(), {}
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", **target, flatten=True)
        self.send("Page.enable")
        self.send("Page.navigate", url=url)
        self._receive(lambda message: message.get("method") == "Page.loadEventFired")

    def send(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        return self._receive(lambda message: message.get("id") == request["id"])["result"]

    def evaluate(self, expression):
        """The value of some JavaScript, once it has settled."""
        options = {"awaitPromise": True, "returnByValue": True}
        found = self.send("Runtime.evaluate", expression=expression, **options)
        assert "exceptionDetails" not in found, found
        return found["result"].get("value")

    def _receive(self, is_wanted):
        while True:
            text = bytearray()
            while (byte := self._process.stdout.read(1)) != b"\0":
                assert byte, "Chromium has ended"
                text += byte
            if is_wanted(message := json.loads(text)):
                return message


@contextmanager
def served(folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@contextmanager
def opened(folder, profile):
    if not (program := shutil.which("chromium")):
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing("Chromium is not installed. Fix: sudo apt-get install chromium")
    # Chromium does not start as root with its sandbox.
    flags = [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
    # It reads requests from descriptor 3, and writes replies to descriptor 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", program, *flags]
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with served(folder) as url, subprocess.Popen(command, **pipes) as process:
        (timer := threading.Timer(SECONDS, process.kill)).start()
        try:
            yield Page(process, url)
        finally:
            timer.cancel()
            process.terminate()
