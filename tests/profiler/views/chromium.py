"""Headless Chromium, driven by its DevTools protocol over a pair of pipes, so that no port is opened."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any, TypeAlias

Json: TypeAlias = Any

FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    # The browser opens only local files, so it needs no network.
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    # Its sandbox can't start as root, nor in most containers.
    "--no-sandbox",
)


class Chromium:
    def __init__(self, program: str, scratch: Path) -> None:
        # Chromium reads commands from descriptor 3, and writes replies to 4.
        with_pipes = ("sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh")
        self.process = subprocess.Popen(
            [*with_pipes, program, *FLAGS, f"--user-data-dir={scratch}/profile"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "HOME": str(scratch)},
        )
        self.unread = b""
        self.number = 0
        self.events: list[dict[str, Json]] = []
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def close(self) -> None:
        self.session = {}
        self.send("Browser.close", {})
        try:
            self.process.communicate(timeout=20)
        finally:
            self.process.kill()

    def send(self, method: str, params: dict[str, Json]) -> None:
        assert self.process.stdin
        self.number += 1
        message = {"id": self.number, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()

    def receive(self) -> Json:
        assert self.process.stdout
        while b"\0" not in self.unread:
            chunk = os.read(self.process.stdout.fileno(), 1 << 16)
            if not chunk:
                raise RuntimeError("Chromium has ended")
            self.unread += chunk
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **params: Json) -> Json:
        self.send(method, params)
        while (reply := self.receive()).get("id") != self.number:
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def open(self, page: Path, width: int = 1280, scheme: str = "light") -> None:
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False
        )
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events.clear()
        self.call("Page.navigate", url=page.as_uri())
        while not any(event["method"] == "Page.loadEventFired" for event in self.events):
            self.receive()

    def value(self, expression: str) -> Json:
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{expression}: {reply['result']}")
        return reply["result"].get("value")

    def console(self) -> list[str]:
        """All that the page has logged or thrown, and all that the browser has said of it."""
        self.value("0")  # Its reply comes after the events that are on their way.
        kinds = ("Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled")
        return [json.dumps(event["params"]) for event in self.events if event["method"] in kinds]
