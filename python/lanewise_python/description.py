"""The JSON forms of `Description` in crates/formats/program, which stands in for DWARF."""

import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]

SCALAR_BYTES = {
    "bool": 1, "int8": 1, "uint8": 1, "int16": 2, "uint16": 2, "int32": 4, "uint32": 4, "int64": 8, "uint64": 8,
    "float16": 2, "bfloat16": 2, "float32": 4, "float64": 8,
}  # fmt: skip
LIBRARY_PACKAGES = {"triton", "torch", "numba", "numba_cuda", "numpy"}


@dataclass(frozen=True)
class Type:
    """Two are the same type if they have the same name."""

    name: str
    bytes: int = field(compare=False)
    form: Json = field(compare=False)

    def json(self) -> Json:
        return {"name": self.name, "form": self.form}


def scalar(name: str, spelled: str | None = None) -> Type:
    return Type(spelled or name, SCALAR_BYTES[name], {"scalar": name})


def pointer(to: Type) -> Type:
    return Type(f"pointer<{to.name}>", 8, {"pointer": to.json()})


def array(of: Type, shape: Sequence[int], name: str | None = None) -> Type:
    total = of.bytes
    for length in shape:
        total *= length
    return Type(name or f"{of.name}{list(shape)}", total, {"array": {"of": of.json(), "shape": list(shape)}})


def record(name: str, total_bytes: int, members: Sequence[tuple[str, int, Type]]) -> Type:
    listed = [{"name": member, "offset": offset, "type": ty.json()} for member, offset, ty in members]
    return Type(name, total_bytes, {"record": {"bytes": total_bytes, "members": listed}})


def packed(name: str, members: Sequence[tuple[str, Type]]) -> Type:
    """A record that is kept in registers, and so has no padding."""
    placed = []
    offset = 0
    for member, ty in members:
        placed.append((member, offset, ty))
        offset += ty.bytes
    return record(name, offset, placed)


def opaque(name: str) -> Type:
    return Type(name, 0, {"opaque": None})


@dataclass(frozen=True)
class Parameter:
    """One of the entry's PTX parameters."""

    name: str
    type: Type
    default: int | None = None

    def json(self) -> Json:
        return {"name": self.name, "type": self.type.json(), "default": self.default}


def is_users(path: str) -> bool:
    """Kernels in other installed packages count as the user's, since people debug those too."""
    parts = Path(path).parts
    for at, part in enumerate(parts[:-1]):
        if part in ("site-packages", "dist-packages"):
            return parts[at + 1] not in LIBRARY_PACKAGES
    # lanewise installs a missing library in a folder of its own.
    libraries = (getattr(sys.modules.get(name), "__path__", []) for name in LIBRARY_PACKAGES)
    folders = [f"{folder}/" for folders in libraries for folder in folders]
    return not path.startswith(("<string>", sysconfig.get_path("stdlib"), *folders))
