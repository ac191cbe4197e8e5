"""A daemon of the benchmark's own on loopback, and a client for it."""

import http.client
import json
import os
import secrets
import socket
import subprocess
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]


class Client:
    def __init__(self, port: int, token: str) -> None:
        self.connection, self.token = http.client.HTTPConnection("127.0.0.1", port, timeout=600), token

    def send(self, path: str, body: Json | bytes | None = None) -> None:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        self.connection.request("GET" if body is None else "POST", path, data, headers)

    def fetch(self, path: str, body: Json | bytes | None = None, status: int | None = None) -> bytes:
        """Expects success, or else the given status."""
        self.send(path, body)
        reply = self.connection.getresponse()
        text = reply.read()
        if reply.status != status if status else reply.status >= 300:
            raise SystemExit(f"{path}: {reply.status} {text[:400]!r}")
        return text

    def call(self, path: str, body: Json | bytes | None = None) -> Any:
        return json.loads(self.fetch(f"/api/v1{path}", body))


class Daemon:
    def __init__(self, binary: Path, data: Path, **settings: str) -> None:
        self.binary, self.data, self.token = binary, data, secrets.token_hex(16)
        self.settings = {f"LANEWISE_{key.upper()}": value for key, value in settings.items()}

    def __enter__(self) -> "Daemon":
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        command = [str(self.binary), "serve", "--listen", f"127.0.0.1:{self.port}", "--data", str(self.data)]
        # All twenty people share one token, and so would share one person's limit.
        settings = {
            **os.environ,
            **self.settings,
            "LANEWISE_TOKEN": self.token,
            "LANEWISE_REQUESTS_PER_SECOND": "100000",
        }
        self.process = subprocess.Popen(command, env=settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        for _ in range(600):
            try:
                self.client().call("/health")
                return self
            except OSError:
                time.sleep(0.05)
        raise SystemExit("the daemon did not start")

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def client(self) -> Client:
        return Client(self.port, self.token)

    def member(self, name: str) -> Client:
        person = self.client().call("/people", {"name": name, "role": "member"})
        return Client(self.port, self.client().call(f"/people/{person['id']}/tokens", {"label": "bench"})["secret"])

    def mebibytes(self, field: str) -> int:
        """`VmRSS` is what it has resident now, and `VmHWM` the most that it has had."""
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split(f"{field}:")[1].split()[0]) >> 10
