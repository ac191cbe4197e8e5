"""Cuts PTX text into functions and basic blocks. Reads no more of an instruction than its registers."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

REGISTER = re.compile(r"%[a-z]+\d+\b")
LABEL = re.compile(r"\$L__BB\w+")
# The guard and the opcode, then the first operand unless that is an address.
INSTRUCTION = re.compile(r"(\s*(?:@!?%\w+\s+)?[a-z][\w.:]*\s+)(\{[^}]*\}|[^,\[]*)(.*)")
MOVE = re.compile(r"\s*mov\.\w+\s+(%\w+),\s*(%[a-z]+\d+|-?\d\w*);")
ENDS_BLOCK = re.compile(r"\s*(@!?%\w+\s+)?(bra|brx|ret|exit|trap)\b")
DEBUG_LINE = re.compile(r"\s*(\.loc\s|\.file\s|\$L__(tmp|func_begin|func_end)\d+:)")

State = TypeVar("State")


@dataclass(eq=False)
class Block:
    lines: list[str] = field(default_factory=list)
    label: str | None = None
    falls_through: bool = True
    successors: list["Block"] = field(default_factory=list)


def pieces(ptx: str) -> Iterator[str | list[str]]:
    """Each line outside a function, and each function's body, with no debug information."""
    depth = 0
    body: list[str] = []
    for line in re.split(r"^\s*\.section\s+\.debug", ptx, maxsplit=1, flags=re.MULTILINE)[0].splitlines():
        if DEBUG_LINE.match(line):
            continue
        if depth == 0 and line.strip() != "{":
            yield line
            continue
        code = line.split("//")[0]
        depth += code.count("{") - code.count("}")
        body.append(line)
        if depth == 0:
            yield body[1:-1]
            body = []


def blocks_of(body: list[str]) -> list[Block]:
    blocks = [Block()]
    for line in body:
        if (label := LABEL.match(line)) and line[label.end() :].startswith(":"):
            blocks.append(Block(label=label[0]))
            continue
        blocks[-1].lines.append(line)
        if ending := ENDS_BLOCK.match(line):
            blocks[-1].falls_through = ending[1] is not None
            blocks.append(Block())
    labelled = {block.label: block for block in blocks}
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        named = (label for line in block.lines for label in LABEL.findall(line.split("//")[0]))
        block.successors = [labelled[label] for label in named if label in labelled]
        if following and block.falls_through:
            block.successors.append(following)
    return blocks


def flow(
    blocks: list[Block], start: State, through: Callable[[Block, State], State], join: Callable[[State, State], State]
) -> dict[Block, State]:
    """What holds at the start of each block that can be reached."""
    entering = {blocks[0]: start}
    pending = {blocks[0]}
    while pending:
        for block in blocks:
            if block not in pending:
                continue
            pending.remove(block)
            leaving = through(block, entering[block])
            for successor in block.successors:
                joined = join(entering[successor], leaving) if successor in entering else leaving
                if entering.get(successor) != joined:
                    entering[successor] = joined
                    pending.add(successor)
    return entering


def with_sources_renamed(line: str, names: dict[str, str]) -> tuple[str, list[str]]:
    """Also gives the registers that the line may write."""
    code = line.split("//")[0]
    parts = INSTRUCTION.fullmatch(code)
    if not parts or code.count(";") != 1:
        return line, REGISTER.findall(code)
    sources = REGISTER.sub(lambda register: names.get(register[0], register[0]), parts[3])
    return parts[1] + parts[2] + sources, REGISTER.findall(parts[2])


class Moves:
    """Which registers are plain copies of another, or of a number, so far in a block."""

    def __init__(self) -> None:
        self.originals: dict[str, str] = {}
        self.copies: dict[str, set[str]] = {}

    def follow(self, line: str, written: list[str]) -> None:
        for register in written:
            if register in self.originals:
                self.copies[self.originals.pop(register)].remove(register)
            for copy in self.copies.pop(register, ()):
                del self.originals[copy]
        if (move := MOVE.match(line)) and (original := self.original(move[2])) != move[1]:
            self.originals[move[1]] = original
            self.copies.setdefault(original, set()).add(move[1])

    def original(self, register: str) -> str:
        return self.originals.get(register, register)

    def equal_to(self, register: str) -> list[str]:
        """Nothing for a number, which all manner of unrelated code may share."""
        original = self.original(register)
        return [original, *self.copies.get(original, ())] if original.startswith("%") else []
