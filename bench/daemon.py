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

    def fetch(self, path: str, body: Json | None = None) -> bytes:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        self.connection.request("GET" if body is None else "POST", path, data, headers)
        reply = self.connection.getresponse()
        text = reply.read()
        if reply.status >= 300:
            raise SystemExit(f"{path}: {reply.status} {text[:400]!r}")
        return text

    def call(self, path: str, body: Json | None = None) -> Any:
        return json.loads(self.fetch(f"/api/v1{path}", body))


class Daemon:
    def __init__(self, binary: Path, data: Path) -> None:
        self.binary, self.data, self.token = binary, data, secrets.token_hex(16)

    def __enter__(self) -> "Daemon":
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        command = [self.binary, "serve", "--listen", f"127.0.0.1:{self.port}", "--data", self.data]
        # All twenty people share one token, and so would share one person's limit.
        settings = {**os.environ, "LANEWISE_TOKEN": self.token, "LANEWISE_REQUESTS_PER_SECOND": "100000"}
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
