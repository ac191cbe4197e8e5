"""The line to `lanewise run`, as crates/capture/native/link.h describes it."""

import os
import socket
import struct
import threading


def encoded(item: int | str) -> bytes:
    if isinstance(item, int):
        return struct.pack("<Q", item)
    data = item.encode(errors="replace")
    return encoded(len(data)) + data


class Line:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.socket: socket.socket | None = None

    def connected(self) -> socket.socket:
        if self.socket is None:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.settimeout(None)
            self.socket.connect(os.environ.get("LANEWISE_SOCKET", ""))
            self.socket.sendall(encoded("python"), socket.MSG_NOSIGNAL)
        return self.socket

    def call(self, name: str, *items: int | str) -> int:
        """Gives lanewise's answer, which is 0 once the line is lost."""
        with self.lock:
            try:
                self.connected().sendall(b"".join(map(encoded, [name, *items])), socket.MSG_NOSIGNAL)
                answer = self.connected().recv(len(encoded("done") + encoded(0)), socket.MSG_WAITALL)
            except OSError:
                return 0
        return int.from_bytes(answer[-8:], "little")


line = Line()
# A forked child gets a line of its own.
os.register_at_fork(after_in_child=lambda: vars(line).update(vars(Line())))
