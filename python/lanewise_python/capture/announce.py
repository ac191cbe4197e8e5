"""Gives lanewise a debuggable build of a kernel, just before the program first launches its own."""

import contextlib
import json
import os
import tempfile
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator

from ..description import Json
from ..errors import RefusalError
from .line import line


def outcome_of(build: Callable[[], Json]) -> Json:
    try:
        return {"built": build()}
    except RefusalError as refusal:
        return {"refused": str(refusal)}
    except Exception:
        return {"refused": f"its debuggable build failed:\n{traceback.format_exc(limit=-2).rstrip()}"}


def built_apart(build: Callable[[], Json]) -> str:
    """In a forked copy of the program, where a build may change the compiler, print or crash."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as file:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            child = os.fork()
        if child == 0:
            try:
                for stream in (1, 2):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                json.dump(outcome_of(build), file)
                file.flush()
            finally:
                os._exit(0)
        # A program that ignores SIGCHLD has no children to wait for, once they have ended.
        with contextlib.suppress(ChildProcessError):
            os.waitpid(child, 0)
        file.seek(0)
        return file.read() or json.dumps({"refused": "its compiler crashed in making a debuggable build"})


class Announcer:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.tuning_depth = 0

    def announce(self, symbol: str, name: str, function: int, build: Callable[[], Json]) -> bool:
        """`function` is the driver's handle, or 0 where the symbol is enough. False if it must be asked again."""
        if self.tuning_depth:
            return False
        if line.call("wanted", symbol, name):
            line.call("kernel", symbol, function, built_apart(build))
        return True

    def deepen(self, step: int) -> None:
        with self.lock:
            self.tuning_depth += step
            line.call("tuning", int(self.tuning_depth > 0))

    @contextlib.contextmanager
    def tuning(self) -> Iterator[None]:
        """An autotuner's trials are no launches of the program's."""
        self.deepen(1)
        try:
            yield
        finally:
            self.deepen(-1)


announcer = Announcer()
