"""Every small mistake that could be made in a Python file, one at a time."""

import ast
import copy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

OPERATORS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div],
    ast.Div: [ast.Mult],
    ast.FloorDiv: [ast.Mult],
    ast.Mod: [ast.FloorDiv],
    ast.Pow: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Lt: [ast.Gt, ast.LtE],
    ast.LtE: [ast.GtE, ast.Lt],
    ast.Gt: [ast.Lt, ast.GtE],
    ast.GtE: [ast.LtE, ast.Gt],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
}
_PAIRS = (
    "mean/sum min/max amin/amax argmin/argmax minimum/maximum any/all zeros/ones ceil/floor "
    "zeros_like/ones_like new_zeros/new_ones softmax/log_softmax rand/randn rand_like/randn_like"
)
OPPOSITES = {a: b for pair in _PAIRS.split() for a, b in (pair.split("/"), pair.split("/")[::-1])}
DROPPABLE = {"detach", "clone", "clamp", "masked_fill", "abs", "sqrt", "square", "exp", "log"}
DROPPABLE |= {"relu", "sigmoid", "sign", "softmax", "log_softmax"}
# Annotations and error messages compute nothing.
_INERT_FIELDS = {"annotation", "returns", "decorator_list", "exc"}
# The catalogue's entries, which docs/methods.md repeats and its test holds still.
_DECLARATIONS = {"MethodRecord", "option"}


@dataclass(frozen=True)
class Mutant:
    path: Path
    node: ast.expr | ast.stmt
    replacement: ast.expr | ast.stmt
    function: int | None  # the first line of the function whose body holds it

    def apply(self, source: bytes) -> bytes:
        lines, node, text = source.splitlines(True), self.node, ast.unparse(self.replacement)
        before = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
        after = b"".join(lines[node.end_lineno - 1 :])[node.end_col_offset :]
        return before + (f"({text})" if isinstance(node, ast.expr) else text).encode() + after

    def __str__(self) -> str:
        place = f"{self.path.as_posix()}:{self.node.lineno}:{self.node.col_offset + 1}"
        return f"{place}  {ast.unparse(self.node)}  ->  {ast.unparse(self.replacement)}"


def mutants(path: Path, source: bytes) -> list[Mutant]:
    return [
        Mutant(path, node, replacement, function)
        for node, function in _running(ast.parse(source), None)
        for replacement in _mistakes(node)
    ]


def _running(node: ast.AST, function: int | None) -> Iterator[tuple[ast.AST, int | None]]:
    match node:
        case ast.Call(ast.Name(name)) if name in _DECLARATIONS:
            return
        case ast.Assign([ast.Name(name)]) if name.startswith("PAPER"):
            return
        case ast.JoinedStr():
            return
    yield node, function
    for field, value in ast.iter_fields(node):
        inside = function
        if isinstance(node, ast.FunctionDef) and field == "body":
            inside = function or min(part.lineno for part in (node, *node.decorator_list))
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and field not in _INERT_FIELDS:
                yield from _running(child, inside)


def _mistakes(node: ast.AST) -> Iterator[ast.expr | ast.stmt]:
    def changed(original: ast.AST = node, **fields: object) -> ast.expr:
        made = copy.copy(original)
        vars(made).update(fields)
        return made

    if isinstance(node, ast.BinOp | ast.BoolOp | ast.AugAssign):
        yield from (changed(op=other()) for other in OPERATORS.get(type(node.op), []))
    match node:
        case ast.BinOp(left, ast.Add() | ast.Mult() | ast.BitAnd() | ast.BitOr(), right):
            yield from (left, right)
        case ast.BinOp(left, ast.Sub() | ast.Div() | ast.Pow()):
            yield left
        case ast.BoolOp(_, values):
            yield from (changed(values=[v for v in values if v is not gone]) for gone in values)
        case ast.UnaryOp(_, operand):
            yield operand
        case ast.Compare(_, operators):
            for at, operator in enumerate(operators):
                for other in OPERATORS[type(operator)]:
                    yield changed(ops=[*operators[:at], other(), *operators[at + 1 :]])
        case ast.IfExp(_, body, otherwise):
            yield changed(body=otherwise, orelse=body)
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value)):
            yield ast.Constant(0 if value == 1 else value + 1)
        case ast.Constant(float(value)):
            yield ast.Constant(value / 2 or 0.5)
        case ast.Attribute(value, "T" | "mT"):
            yield value
        case ast.Call(ast.Attribute(ast.Name("torch"), "where"), [condition, first, second]):
            yield changed(args=[condition, second, first])
        case ast.Call(ast.Name(name)) if name in OPPOSITES and name != "sum":
            yield changed(func=ast.Name(OPPOSITES[name]))
        case ast.Call(ast.Attribute(value, name) as method):
            if name in OPPOSITES:
                yield changed(func=changed(method, attr=OPPOSITES[name]))
            if name in DROPPABLE:
                is_function = ast.unparse(value) in ("math", "np", "torch")
                yield node.args[0] if is_function else value
        case ast.Expr(ast.Call()) | ast.AugAssign() | ast.Assign([ast.Subscript()]):
            yield ast.Pass()
