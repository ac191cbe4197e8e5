"""Numba's lowering, with a mark where each of the user's lines begins and after each assignment.

Numba's own debug information splits a variable among its versions, and its debug mode raises where the kernel would
not. So the build is the usual, optimised one, and the marks hold it to the source's order.
"""

import ast
import linecache
from dataclasses import dataclass, field
from typing import Any

from llvmlite import ir as llvm
from numba.cuda import cgutils, lowering, types
from numba.cuda.core import ir

from .. import description
from ..annotate import SharedArray
from ..description import is_users
from ..marks import Assignment, Frame, Marks, Place
from .types import element_type, taken_apart

CONSTRAINTS = {"i16": "h", "i32": "r", "i64": "l", "float": "f", "double": "d"}
MOVES = {"i16": "b16", "i32": "b32", "i64": "b64", "float": "f32", "double": "f64"}
SHARED_SPACE = 3


@dataclass
class Generation:
    """What the lowerings of one kernel share."""

    marks: Marks = field(default_factory=Marks)
    # By the function's symbol.
    frames: dict[str, Frame] = field(default_factory=dict)
    shared_arrays: list[SharedArray] = field(default_factory=list)


def definition_of(function: Any) -> ast.FunctionDef | None:
    code = function.__code__
    for node in ast.walk(ast.parse("".join(linecache.getlines(code.co_filename)))):
        if isinstance(node, ast.FunctionDef):
            first_line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
            if (node.name, first_line) == (code.co_name, code.co_firstlineno):
                return node
    return None


def statements_by_line(function: ast.FunctionDef) -> dict[int, ast.stmt]:
    """The innermost statement that each line of the body is part of."""
    statements: dict[int, ast.stmt] = {}
    for node in (inner for outer in function.body for inner in ast.walk(outer)):
        if isinstance(node, ast.stmt):
            statements |= dict.fromkeys(range(node.lineno, (node.end_lineno or node.lineno) + 1), node)
    return statements


def is_join(assignment: Any) -> bool:
    """Whether it only copies one version of a variable to another, where paths meet."""
    value = assignment.value
    return isinstance(value, ir.var_types) and value.name.split(".")[0] == assignment.target.name.split(".")[0]


class MarkingLowering(lowering.CUDALower):  # type: ignore[misc]
    generation: Generation

    def pre_lower(self) -> None:
        super().pre_lower()
        function = self.func_ir.func_id.func
        path = function.__code__.co_filename
        definition = definition_of(function) if is_users(path) else None
        self.frame = definition and Frame(definition.name, path, definition.lineno)
        if definition and self.frame:
            self.locals = {*function.__code__.co_varnames, *function.__code__.co_cellvars}
            self.statements = statements_by_line(definition)
            self.generation.frames[self.function.name] = self.frame
            self.function.attributes.add("noinline")
            self.emit(Place(self.frame, self.frame.line, is_stop=False, is_entry=True), [])

    def pre_block(self, block: Any) -> None:
        super().pre_block(block)
        self.statement: ast.stmt | None = None

    def emit(self, mark: Place | Assignment, parts: list[Any]) -> None:
        text = self.generation.marks.add(mark, [f"${at}" for at in range(len(parts))])
        constraints = ",".join([*(CONSTRAINTS[str(part.type)] for part in parts), "~{memory}"])
        signature = llvm.FunctionType(llvm.VoidType(), [part.type for part in parts])
        self.builder.asm(signature, text, constraints, parts, side_effect=True)

    def variable_named(self, name: str) -> str | None:
        plain = name.split(".")[0]
        return plain if self.frame and plain in self.locals else None

    def begins_work(self, instruction: Any, statement: ast.stmt) -> bool:
        """What joins two paths, or ends a function, has the line of some statement that may not have run."""
        if isinstance(instruction, ir.jump_types):
            return isinstance(statement, ast.Break | ast.Continue)
        if isinstance(instruction, ir.return_types):
            return isinstance(statement, ast.Return)
        if not isinstance(instruction, ir.assign_types):
            return not isinstance(instruction, (*ir.del_types, *ir.popblock_types))
        value = instruction.value
        if isinstance(value, ir.var_types):
            return not is_join(instruction) and self.variable_named(instruction.target.name) is not None
        if isinstance(value, ir.const_types):
            return value.value is not None
        return not isinstance(value, ir.arg_types) and getattr(value, "op", None) not in ("cast", "null")

    def changes_value(self, assignment: Any) -> bool:
        if not is_join(assignment):
            return getattr(assignment.value, "op", None) != "null"
        before, after = (types.unliteral(self.typeof(side.name)) for side in (assignment.value, assignment.target))
        return bool(before != after)

    def lower_inst(self, inst: Any) -> None:
        if not self.frame:
            super().lower_inst(inst)
            return
        statement = self.statements.get(inst.loc.line)
        if statement and statement is not self.statement and self.begins_work(inst, statement):
            self.statement = statement
            self.emit(Place(self.frame, statement.lineno, is_stop=True), [])
        if isinstance(inst, ir.staticraise_types) and statement:
            self.fail(statement)
        n_globals = len(self.module.globals)
        super().lower_inst(inst)
        name = self.variable_named(inst.target.name) if isinstance(inst, ir.assign_types) else None
        if name and self.changes_value(inst):
            self.mark(name, inst.target.name, is_parameter=isinstance(inst.value, ir.arg_types))
            for variable in list(self.module.globals.values())[n_globals:]:
                if getattr(variable, "addrspace", None) == SHARED_SPACE:
                    self.name_shared(name, variable, inst)

    def mark(self, name: str, version: str, is_parameter: bool) -> None:
        assert self.frame
        ty, parts = taken_apart(self.builder, self.typeof(version), super().loadvar(version))
        # A byte has no register of its own size.
        widened = [self.builder.zext(part, llvm.IntType(32)) if size == 1 else part for part, size in parts]
        self.emit(Assignment(self.frame, name, ty, [size for _, size in parts], is_parameter), widened)

    def name_shared(self, name: str, variable: Any, assignment: Any) -> None:
        assert self.frame
        given = self.fndesc.calltypes[assignment.value].args[0]
        lengths = [
            getattr(length, "literal_value", 0) for length in (given if isinstance(given, types.BaseTuple) else [given])
        ]
        ty = description.array(element_type(self.typeof(assignment.target.name).dtype), lengths)
        self.generation.shared_arrays.append(SharedArray(variable.name, name, ty, self.frame))

    def fail(self, statement: ast.stmt) -> None:
        """A thread that raises just ends, with no word, unless the kernel is in debug mode."""
        assert self.frame
        text = ast.unparse(statement.test if isinstance(statement, ast.Assert) else statement)
        words = [self.context.insert_string_const_addrspace(self.builder, word) for word in (text, self.frame.name)]
        operands = [words[0], words[1], llvm.IntType(32)(statement.lineno), words[1], llvm.IntType(64)(1)]
        signature = llvm.FunctionType(llvm.VoidType(), [operand.type for operand in operands])
        self.builder.call(cgutils.get_or_insert_function(self.module, signature, "__assertfail"), operands)

    def loadvar(self, name: str) -> Any:
        """A number goes through a copy that cannot be moved, so that nothing is worked out before its line."""
        value = super().loadvar(name)
        kind = str(value.type)
        if not self.variable_named(name) or kind not in MOVES:
            return value
        constraints = f"={CONSTRAINTS[kind]},{CONSTRAINTS[kind]}"
        signature = llvm.FunctionType(value.type, [value.type])
        return self.builder.asm(signature, f"mov.{MOVES[kind]} $0, $1;", constraints, [value], side_effect=True)
