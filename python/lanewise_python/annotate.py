"""Turns marked PTX into a build: each variable gets registers of its own, and each `.loc` names a point.

A point is a line in a frame, with the variables that have values there. Its number goes in the column of a `.loc`.
"""

import linecache
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

from . import ptx
from .description import Json, Parameter, Type, is_users, opaque
from .errors import RefusalError
from .marks import MARK, Assignment, Frame, Marks, Place

STOP_REGISTER = "%lanewise_stop"


@dataclass(frozen=True)
class Variable:
    """A name is a different variable for each type that it takes."""

    frame: Frame
    name: str
    type: Type


@dataclass
class Storage:
    is_parameter: bool
    parts: list[tuple[str, int]] = field(default_factory=list)
    # For a tensor, one for each assignment.
    spreads: list[Json] = field(default_factory=list)


@dataclass
class State:
    place: tuple[Frame, int] | None = None
    # The types that each name may have.
    types: dict[tuple[Frame, str], frozenset[Type]] = field(default_factory=dict)
    # The variable's register that has a copy of each of the compiler's. Reading the copy lets a value be followed
    # back through the variables that it came from.
    copies: dict[str, str] = field(default_factory=dict)

    def join(self, other: "State") -> "State":
        types = {key: self.types.get(key, frozenset()) | more for key, more in other.types.items()}
        copies = {source: copy for source, copy in self.copies.items() if other.copies.get(source) == copy}
        return State(self.place or other.place, self.types | types, copies)


@dataclass(frozen=True)
class SharedArray:
    symbol: str
    name: str
    type: Type
    frame: Frame


def register_bits(part_bytes: int) -> int:
    return max(16, 8 * part_bytes) if part_bytes > 1 else 32


class Annotator:
    def __init__(self, marks: Marks) -> None:
        self.marks = marks
        self.frames: dict[Frame, int] = {}
        self.paths: list[str] = []
        self.variables: dict[Variable, Storage] = {}
        self.points: dict[tuple[Frame, int, bool, tuple[Variable, ...]], int] = {}
        # By the assignment's identity.
        self.registers: dict[int, list[str]] = {}
        self.n_registers = 0
        # Of the function in hand.
        self.declarations: list[str] = []

    def frame_number(self, frame: Frame) -> int:
        if frame.caller:
            self.frame_number(frame.caller)
        if frame.path not in self.paths:
            self.paths.append(frame.path)
        return self.frames.setdefault(frame, len(self.frames))

    def new_register(self, part_bytes: int) -> str:
        self.n_registers += 1
        name = f"%lanewise_{self.n_registers}"
        self.declarations.append(f"\t.reg .b{register_bits(part_bytes)} {name};")
        return name

    def spread_of(self, mark: Assignment) -> Json:
        if mark.layout is None:
            raise RefusalError(f"the compiler gives no layout for `{mark.name}`")
        count = 1 << len(mark.layout.registers)
        if id(mark) not in self.registers:
            self.registers[id(mark)] = [self.new_register(mark.part_bytes[0]) for _ in range(count)]
        return {"registers": self.registers[id(mark)], "layout": asdict(mark.layout)}

    def allocate(self, mark: Assignment, n_appearances: int) -> None:
        if mark.is_tensor and len(self.spread_of(mark)["registers"]) != n_appearances:
            raise RefusalError(f"the compiler does not hold `{mark.name}` as its layout says")
        if mark.is_mask:
            return
        storage = self.variables.setdefault(Variable(mark.frame, mark.name, mark.type), Storage(mark.is_parameter))
        if mark.is_tensor:
            storage.spreads.append({"values": self.spread_of(mark), "mask": mark.mask and self.spread_of(mark.mask)})
            return
        storage.parts = storage.parts or [(self.new_register(size), size) for size in mark.part_bytes]
        self.registers[id(mark)] = [register for register, _ in storage.parts]

    def loc(self, state: State, is_stop: bool = False) -> list[str]:
        if state.place is None:
            return []
        frame, line = state.place
        visible = []
        for (owner, name), types in state.types.items():
            # Where paths with two types meet, the compiler has seen that nothing reads the name.
            either = opaque(" or ".join(sorted(ty.name for ty in types)))
            visible.append(Variable(owner, name, next(iter(types)) if len(types) == 1 else either))
            self.variables.setdefault(visible[-1], Storage(is_parameter=False))
        point = self.points.setdefault((frame, line, is_stop, tuple(visible)), len(self.points))
        self.frame_number(frame)
        return [f"\t.loc {self.paths.index(frame.path) + 1} {line} {point}"]

    def assign(self, mark: Assignment, sources: list[str], state: State, moves: ptx.Moves) -> list[str]:
        lines = []
        uses = Counter(map(moves.original, sources))
        targets = self.registers[id(mark)]
        rewritten = set(targets)
        read = [state.copies.get(source, source) for source in sources]
        state.copies = {source: copy for source, copy in state.copies.items() if copy not in rewritten}
        for at, (target, source) in enumerate(zip(targets, sources, strict=True)):
            bits = register_bits(mark.part_bytes[0 if mark.is_tensor else at])
            lines.append(f"\tmov.b{bits} {target}, {source if read[at] in rewritten else read[at]};")
            if uses[moves.original(source)] == 1 and not mark.is_mask:
                for alias in moves.equal_to(source):
                    state.copies.setdefault(alias, target)
        if not mark.is_mask:
            state.types[mark.frame, mark.name] = frozenset([mark.type])
        return lines

    def rewrite(self, block: ptx.Block, entering: State, is_final: bool) -> tuple[list[str], State]:
        state = replace(entering, types=dict(entering.types), copies=dict(entering.copies))
        loc = self.loc if is_final else lambda *_: []
        lines = loc(state) if block.label else []
        elements: list[str] = []
        moves = ptx.Moves()
        for line in block.lines:
            found = MARK.search(line)
            if not found:
                renamed, written = ptx.with_sources_renamed(line, state.copies)
                lines.append(renamed)
                moves.follow(line, written)
                for register in written:
                    state.copies.pop(register, None)
                continue
            mark = self.marks.all[int(found[1])]
            if isinstance(mark, Place):
                state.place = (mark.frame, mark.line)
                if mark.is_entry:
                    state.types = {key: types for key, types in state.types.items() if key[0] is not mark.frame}
                lines += [*loc(state, mark.is_stop), f"\tmov.b32 {STOP_REGISTER}, 0;"]
                continue
            elements += found[2].split() if mark.constant_bits is None else [str(mark.constant_bits)]
            if len(elements) == len(self.registers[id(mark)]):
                lines += self.assign(mark, elements, state, moves) + loc(state)
                elements = []
        return lines, state

    def function(self, body: list[str]) -> list[str]:
        numbers = Counter(int(found[1]) for line in body if (found := MARK.search(line)))
        places = [mark for number in numbers if isinstance(mark := self.marks.all[number], Place)]
        if not places:
            return body
        self.declarations = [f"\t.reg .b32 {STOP_REGISTER};"]
        for number, count in sorted(numbers.items()):
            if isinstance(mark := self.marks.all[number], Assignment):
                self.allocate(mark, count)
        blocks = ptx.blocks_of(body)
        start = State((places[0].frame, places[0].frame.line))
        entering = ptx.flow(blocks, start, lambda block, state: self.rewrite(block, state, False)[1], State.join)
        lines = [*self.declarations, *self.loc(start)]
        for block in blocks:
            lines += [f"{block.label}:"] if block.label else []
            lines += self.rewrite(block, entering[block], True)[0] if block in entering else block.lines
        return lines

    def frame_json(self, frame: Frame) -> Json:
        caller = frame.caller and {"frame": self.frames[frame.caller], "line": frame.call_line}
        return {"name": frame.name, "file": self.paths.index(frame.path), "line": frame.line, "caller": caller}

    def variable_json(self, variable: Variable, storage: Storage) -> Json:
        return {
            "name": variable.name,
            "frame": self.frames[variable.frame],
            "type": variable.type.json(),
            "is_parameter": storage.is_parameter,
            "home": {"tensor": storage.spreads} if storage.spreads else {"registers": storage.parts},
        }


def source_file(path: str) -> Json:
    return {"path": path, "text": "".join(linecache.getlines(path)) or None, "is_user": is_users(path)}


def annotate(
    text: str, marks: Marks, kernel: Frame, parameters: Sequence[Parameter], shared: Sequence[SharedArray] = ()
) -> Json:
    """Gives the `ptx`, the `files` and the `description` of a build."""
    annotator = Annotator(marks)
    annotator.frame_number(kernel)
    lines = []
    for piece in ptx.pieces(text):
        lines += [piece] if isinstance(piece, str) else ["{", *annotator.function(piece), "}"]
    # The paths are in `files`, since a directive cannot hold every one.
    lines += [f'.file {number} "{number}.py"' for number in range(1, len(annotator.paths) + 1)]
    numbers = {variable: number for number, variable in enumerate(annotator.variables)}
    points = [
        {"frame": annotator.frames[frame], "is_stop": is_stop, "variables": [numbers[one] for one in visible]}
        for frame, _, is_stop, visible in annotator.points
    ]
    arrays = [
        {"symbol": array.symbol, "name": array.name, "type": array.type.json(), "frame": annotator.frames[array.frame]}
        for array in shared
        if array.frame in annotator.frames
    ]
    description = {
        "parameters": [parameter.json() for parameter in parameters],
        "frames": [annotator.frame_json(frame) for frame in annotator.frames],
        "variables": [annotator.variable_json(*item) for item in annotator.variables.items()],
        "points": points,
        "shared_arrays": arrays,
    }
    files = [source_file(path) for path in annotator.paths]
    return {"ptx": "\n".join([*lines, ""]), "files": files, "description": description}
