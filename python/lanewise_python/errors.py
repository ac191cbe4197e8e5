"""Why a kernel has no build."""

import contextlib
from collections.abc import Iterator


class RefusalError(Exception):
    """Its text is for the kernel's author."""


@contextlib.contextmanager
def relying_on(package: str, version: str, tested: tuple[str, ...]) -> Iterator[None]:
    """Blames a failure on the package's internals, where they are not those of a tested release."""
    try:
        yield
    except (AttributeError, ImportError, LookupError, TypeError) as error:
        if ".".join(version.split(".")[:2]) in tested:
            raise
        raise RefusalError(
            f"{package} {version} is not built as lanewise expects ({error!r})\n"
            f"help: use {package} {' or '.join(tested)}"
        ) from error
