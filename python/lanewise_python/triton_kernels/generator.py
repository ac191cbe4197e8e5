"""Triton's code generator, with a mark before each of the user's statements and after each assignment."""

import ast
import struct
from collections.abc import Iterator
from typing import Any

import triton.language as tl
from triton.compiler import code_generator
from triton.runtime.jit import JITFunction, get_jit_fn_file_line

from .. import description
from ..description import Parameter, is_users
from ..marks import Assignment, Frame, Marks, Place
from .types import element_type, parameters_of

CONSTRAINTS = {1: "r", 2: "h", 4: "r", 8: "l"}
# A float16 holds each value of these, and is recorded in their place.
SMALL_FLOATS = {"fp8e4nv": "float8e4nv", "fp8e5": "float8e5"}
# These move statements from one pass of a loop to another, and change no value.
SCHEDULING = {"num_stages", "loop_unroll_factor", "flatten", "warp_specialize"}


class Generation:
    """What the generators of one kernel share."""

    def __init__(self) -> None:
        self.marks = Marks()
        self.kernel: Frame | None = None
        self.parameters: list[Parameter] = []
        # Of the function whose code is generated next. A reduction's function, say, has none.
        self.next_frame: Frame | None = None


class Call:
    """Triton generates a function once for each of these that it is called with, and a frame is one call's."""

    def __init__(self, number: int) -> None:
        self.number = number

    def mangle(self) -> str:
        return f"_call{self.number}"

    def initialize_callee(self, *_: object) -> None:
        pass


def constant_bits(value: object) -> tuple[str, int] | None:
    if isinstance(value, bool):
        return "bool", int(value)
    if isinstance(value, float):
        return "float64", struct.unpack("<q", struct.pack("<d", value))[0]
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return ("int32" if -(2**31) <= value < 2**31 else "int64"), value
    return None


def names_in(target: ast.expr) -> Iterator[str]:
    return (node.id for node in ast.walk(target) if isinstance(node, ast.Name))


class MarkingGenerator(code_generator.CodeGenerator):  # type: ignore[misc]
    generation: Generation

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **{**options, "noinline": False})
        if self.is_kernel:
            self.generation.kernel = Frame(self.jit_fn.__name__, *get_jit_fn_file_line(self.jit_fn))
            self.generation.next_frame = self.generation.kernel
        self.frame = self.generation.next_frame
        self.generation.next_frame = None
        self.line = 0
        # The statement that each body belongs to, by the body's identity.
        self.owners: dict[int, ast.stmt] = {}
        self.last_load: tuple[Any, Any] | None = None
        self.plain_load = self.semantic.load
        self.semantic.load = self.load

    def load(self, pointer: Any, mask: Any, *rest: Any) -> Any:
        loaded = self.plain_load(pointer, mask, *rest)
        self.last_load = None if mask is None else (loaded, mask)
        return loaded

    def emit(self, mark: Place | Assignment, value: Any = None) -> None:
        if value is None:
            text = self.generation.marks.add(mark)
            self.builder.create_inline_asm(text, "=r", [], [tl.int32.to_ir(self.builder)], False, 1)
            return
        assert isinstance(mark, Assignment)
        part_bytes = mark.part_bytes[0]
        # A byte has no register of its own size.
        if value.dtype.is_ptr():
            value = self.semantic.cast(value, tl.int64)
        elif part_bytes == 1:
            value = self.semantic.cast(
                value if value.dtype.is_int() else self.semantic.bitcast(value, tl.uint8), tl.int32
            )
        elif part_bytes == 2:
            value = self.semantic.bitcast(value, tl.int16)
        result = value.type.with_element_ty(tl.int32) if value.type.is_block() else tl.int32
        text = self.generation.marks.add(mark, ["$1"])
        constraints = f"=r,{CONSTRAINTS[part_bytes]}"
        self.builder.create_inline_asm(text, constraints, [value.handle], [result.to_ir(self.builder)], False, 1)

    def arrive(self, statement: ast.stmt, is_stop: bool = True) -> None:
        assert self.frame
        self.line = self.begin_line + statement.lineno
        self.emit(Place(self.frame, self.line, is_stop))

    def mark_tensor(self, name: str, value: Any, is_parameter: bool, mask: Any) -> None:
        assert self.frame
        element = element_type(value.dtype)
        if value.dtype.name in SMALL_FLOATS:
            element = description.scalar("float16", SMALL_FLOATS[value.dtype.name])
            value = self.semantic.cast(value, tl.float16)
        shape = [int(length) for length in value.shape]
        ty = description.array(element, shape) if shape else element
        mark = Assignment(self.frame, name, ty, [element.bytes], is_parameter, is_tensor=bool(shape))
        if shape and mask is not None:
            mark.mask = Assignment(self.frame, name, ty, [1], is_tensor=True, is_mask=True)
            self.emit(mark.mask, self.semantic.broadcast_impl_shape(mask, shape))
        self.emit(mark, value)

    def mark(self, name: str, value: Any, is_parameter: bool = False, mask: Any = None) -> None:
        assert self.frame
        value = value.value if isinstance(value, tl.constexpr) else value
        if isinstance(value, tl.tuple | tuple):
            for at, part in enumerate(value):
                self.mark(f"{name}[{at}]", part, is_parameter)
        elif isinstance(value, tl.tensor) and not (value.dtype.is_ptr() and value.dtype.element_ty.is_block()):
            self.mark_tensor(name, value, is_parameter, mask)
        elif constant := constant_bits(value):
            ty = description.scalar(constant[0])
            self.emit(Assignment(self.frame, name, ty, [ty.bytes], is_parameter, constant_bits=constant[1]))
        else:
            spelled = str(value.type) if isinstance(value, tl.core.base_value) else f"constexpr[{value!r}]"
            self.emit(Assignment(self.frame, name, description.opaque(spelled), [], is_parameter))

    def mask_of(self, statement: ast.stmt) -> Any:
        """Where the statement assigns what a masked load gave, perhaps as another type."""
        call = getattr(statement, "value", None) if not isinstance(statement, ast.AugAssign) else None
        while isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr == "to":
            call = call.func.value
        is_load = isinstance(call, ast.Call) and ast.unparse(call.func).split(".")[-1] == "load"
        return self.last_load[1] if is_load and self.last_load else None

    def enter(self, function: ast.FunctionDef) -> None:
        assert self.frame
        self.emit(Place(self.frame, self.frame.line, is_stop=False, is_entry=True))
        for argument, ty in zip(function.args.args, self.prototype.arg_types, strict=True):
            self.mark(argument.arg, self.lscope[argument.arg], is_parameter=True)
            if self.is_kernel:
                self.generation.parameters += parameters_of(argument.arg, ty)

    def visit_statement(self, statement: ast.stmt) -> None:
        is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        if not is_text:
            self.arrive(statement)
        self.last_load = None
        self.visit(statement)
        if isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign):
            for name in names_in(statement.targets[0] if isinstance(statement, ast.Assign) else statement.target):
                self.mark(name, self.lscope[name], mask=self.mask_of(statement))

    def visit_compound_statement(self, stmts: Any) -> None:
        if not self.frame:
            super().visit_compound_statement(stmts)
            return
        owner = self.owners.get(id(stmts))
        if isinstance(owner, ast.FunctionDef):
            self.enter(owner)
        elif isinstance(owner, ast.For) and isinstance(owner.target, ast.Name):
            self.mark(owner.target.id, self.lscope[owner.target.id])
        for statement in stmts:
            self.visit_statement(statement)
            if isinstance(statement, ast.Return):
                return
        if isinstance(owner, ast.For | ast.While):
            self.arrive(owner)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        for inner in ast.walk(node):
            if isinstance(inner, ast.FunctionDef | ast.For | ast.While):
                self.owners[id(inner.body)] = inner
            if isinstance(inner, ast.For) and isinstance(inner.iter, ast.Call):
                inner.iter.keywords = [word for word in inner.iter.keywords if word.arg not in SCHEDULING]
        super().visit_FunctionDef(node)

    def call_Function(self, node: ast.AST, fn: Any, args: list[Any], kws: dict[str, Any]) -> Any:
        function = getattr(fn, "__func__", fn)
        if not (self.frame and isinstance(function, JITFunction) and is_users(get_jit_fn_file_line(function)[0])):
            return super().call_Function(node, fn, args, kws)
        path, line = get_jit_fn_file_line(function)
        self.generation.next_frame = Frame(function.__name__, path, line, self.frame, self.line)
        bound = [] if function is fn else [fn.__self__]
        result = self.call_JitFunction(function, [*bound, *args], kws, Call(len(self.generation.marks.all)))
        self.emit(Place(self.frame, self.line, is_stop=False))
        return result
