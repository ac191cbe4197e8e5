"""Marks: inline assembly that is only a comment, which a compiler must keep in order and give its operands to.

A mark's text has its number in a `Marks`, so the PTX tells where each statement begins and which registers hold
what was assigned.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from .description import Type

MARK = re.compile(r"// lanewise (\d+)(.*)")


@dataclass(frozen=True, eq=False)
class Frame:
    """A function, or one inlined call of one."""

    name: str
    path: str
    line: int
    caller: "Frame | None" = None
    call_line: int = 0


@dataclass
class Layout:
    """Which elements of a tensor a thread holds. Each bit of a register's or a thread's number flips these."""

    registers: list[int]
    threads: list[int]


@dataclass
class Place:
    """From here on the code is of this line."""

    frame: Frame
    line: int
    is_stop: bool
    # The frame has no variables yet.
    is_entry: bool = False


@dataclass
class Assignment:
    """The mark's operands are the variable's parts in order, or else there is one mark for each element held."""

    frame: Frame
    name: str
    type: Type
    part_bytes: Sequence[int]
    is_parameter: bool = False
    is_tensor: bool = False
    # In place of an operand.
    constant_bits: int | None = None
    layout: Layout | None = None
    # For a masked load: where it read memory.
    mask: "Assignment | None" = None
    is_mask: bool = False


@dataclass
class Marks:
    all: list[Place | Assignment] = field(default_factory=list)

    def add(self, mark: Place | Assignment, operands: Sequence[str] = ()) -> str:
        """Gives its assembly."""
        self.all.append(mark)
        return " ".join([f"// lanewise {len(self.all) - 1}", *operands])
