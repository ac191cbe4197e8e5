"""Loads one function from a Python file. Runs only the statements that it needs, so a whole program will do."""

import ast
import dis
import sys
import tokenize
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .errors import RefusalError

READS = {"LOAD_GLOBAL", "LOAD_NAME"}


def instructions_in(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from instructions_in(constant)


class Statement:
    def __init__(self, node: ast.stmt, path: Path) -> None:
        self.node = node
        code = compile(ast.Module([node], []), str(path), "exec", dont_inherit=True)
        self.reads = {step.argval for step in instructions_in(code) if step.opname in READS}
        self.binds: set[str] = {step.argval for step in dis.get_instructions(code) if step.opname == "STORE_NAME"}

    def prepares_imports(self) -> bool:
        """Such as `sys.path.append(…)`, or setting a name that a module lacks."""
        node = self.node
        if isinstance(node, ast.ImportFrom):
            return node.module == "__future__" or node.names[0].name == "*"
        if isinstance(node, ast.Expr):
            return ast.unparse(node).startswith(("sys.path.", "os.environ."))
        if not isinstance(node, ast.Assign):
            return False
        target = node.targets[0]
        is_alias = isinstance(target, ast.Attribute) and isinstance(node.value, ast.Attribute)
        return is_alias or ast.unparse(target).startswith("os.environ[")

    def is_main(self) -> bool:
        return isinstance(self.node, ast.If) and "__name__" in self.reads


def is_kernel(node: ast.stmt) -> bool:
    decorators = map(ast.unparse, node.decorator_list) if isinstance(node, ast.FunctionDef) else []
    return any(text.split("(")[0].split(".")[-1] == "jit" and "device=True" not in text for text in decorators)


def only_kernel(statements: list[Statement], path: Path) -> str:
    kernels = [statement for statement in statements if is_kernel(statement.node)]
    called = {name for kernel in kernels for name in kernel.reads}
    names = [name for kernel in kernels for name in kernel.binds if name not in called]
    if not names:
        raise RefusalError(f"{path.name} has no kernel\nhelp: mark one `@triton.jit` or `@cuda.jit`")
    if len(names) > 1:
        raise RefusalError(f"{path.name} has several kernels, so set `kernel` to one of {', '.join(names)}")
    return names[0]


class Definition:
    """The statements that make a kernel."""

    def __init__(self, path: Path, name: str | None) -> None:
        try:
            with tokenize.open(path) as file:
                tree = ast.parse(file.read(), str(path))
            statements = [Statement(node, path) for node in tree.body]
        except OSError as error:
            raise RefusalError(f"cannot read {path}: {error.strerror}") from error
        except SyntaxError as error:
            raise RefusalError(f"{path.name}:{error.lineno or 1}: {error.msg}") from error
        statements = [statement for statement in statements if not statement.is_main()]
        self.path = path
        self.name = name or only_kernel(statements, path)
        needed = {statement for statement in statements if self.name in statement.binds}
        if not needed:
            known = [bound for statement in statements if is_kernel(statement.node) for bound in statement.binds]
            raise RefusalError(f"{path.name} has no kernel `{self.name}`; it has {', '.join(known) or 'none'}")
        more = needed | {statement for statement in statements if statement.prepares_imports()}
        while more:
            needed |= more
            reads = {read for statement in more for read in statement.reads}
            more = {statement for statement in statements if statement.binds & reads} - needed
        self.nodes = [statement.node for statement in statements if statement in needed]

    def packages(self) -> set[str]:
        names = set()
        for node in (inner for outer in self.nodes for inner in ast.walk(outer)):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names.add(node.module or "")
        return {name.split(".")[0] for name in names}

    def load(self) -> Any:
        module = types.ModuleType(self.path.stem)
        module.__file__ = str(self.path)
        sys.modules.setdefault(module.__name__, module)
        sys.path.insert(0, str(self.path.parent))
        exec(compile(ast.Module(self.nodes, []), str(self.path), "exec", dont_inherit=True), vars(module))
        return getattr(module, self.name)
