"""Small changes to a module's syntax tree, each of which switches off or bends one check."""

import ast
import copy
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType

_COMPARISONS = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
_OPPOSITES = {"min": "max", "max": "min", "any": "all", "all": "any"}
# Types, messages and settings that only speed things up decide nothing, so they are left alone.
_UNTOUCHED_FIELDS = {"annotation", "returns", "decorator_list", "bases", "exc", "cause"}
_UNTOUCHED_KEYWORDS = {"gc", "frozen", "kw_only", "strict", "omit_defaults"}

Path = tuple[tuple[str, int | None], ...]  # from the module down to a node: a field, and a place in it


@dataclass(frozen=True)
class Mutant:
    module: str
    function: str  # empty outside any, where it takes effect on import
    lines: range
    change: str
    path: Path
    replacement: ast.AST

    def __str__(self) -> str:
        return f"{self.module.rpartition('.')[2]}.py:{self.lines.start} {self.function}: {self.change}"

    def compile(self, source: str, filename: str) -> CodeType:
        tree = parent = ast.parse(source)
        *steps, (field, index) = self.path
        for step, place in steps:
            parent = getattr(parent, step) if place is None else getattr(parent, step)[place]
        if index is None:
            setattr(parent, field, self.replacement)
        else:
            getattr(parent, field)[index] = self.replacement
        return compile(ast.fix_missing_locations(tree), filename, "exec")


def mutants(module: str, source: str) -> Iterator[Mutant]:
    def walk(parent: ast.AST, path: Path, classes: str, function: str, lines: range) -> Iterator[Mutant]:
        for field, value in ast.iter_fields(parent):
            # A function's defaults are worked out where it is defined, so only its body is inside it.
            enters = isinstance(parent, ast.FunctionDef) and field == "body" and not function
            inside = classes + parent.name if enters else function
            for index, node in enumerate(value) if isinstance(value, list) else [(None, value)]:
                if not isinstance(node, ast.AST) or field in _UNTOUCHED_FIELDS or _is_untouched(node):
                    continue
                here = (*path, (field, index))
                span = range(node.lineno, (node.end_lineno or 0) + 1) if isinstance(node, ast.stmt) else lines
                for change, replacement in _changes(node, is_condition=field in ("test", "ifs")):
                    if ast.dump(replacement) != ast.dump(node):
                        yield Mutant(module, inside, span, change, here, replacement)
                prefix = f"{classes}{node.name}." if isinstance(node, ast.ClassDef) else classes
                yield from walk(node, here, prefix, inside, span)

    return walk(ast.parse(source), (), "", "", range(0))


def _is_untouched(node: ast.AST) -> bool:
    if isinstance(node, ast.Subscript):  # a type, such as dict[str, int]
        return isinstance(node.value, ast.Name) and (node.value.id[0].isupper() or node.value.id in ("tuple", "dict"))
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.keyword) and node.arg in _UNTOUCHED_KEYWORDS)


def _changes(node: ast.AST, *, is_condition: bool) -> Iterator[tuple[str, ast.AST]]:
    if is_condition:
        for value in (False, True):
            yield f"`{_show(node)}` is {value}", ast.Constant(value)
    if isinstance(node, ast.BoolOp):
        for index, operand in enumerate(node.values):
            rest = node.values[:index] + node.values[index + 1 :]
            yield _without(operand, node), rest[0] if len(rest) == 1 else ast.BoolOp(node.op, rest)
    elif isinstance(node, ast.Compare):
        for index, operator in enumerate(node.ops):
            if type(operator) in _COMPARISONS:
                bent = copy.deepcopy(node)
                bent.ops[index] = _COMPARISONS[type(operator)]()
                yield _becomes(node, bent)
    elif isinstance(node, ast.Tuple | ast.List) and isinstance(node.ctx, ast.Load) and len(node.elts) > 1:
        for index, element in enumerate(node.elts):
            blank = [] if isinstance(element, ast.Starred) else [ast.Constant(None)]
            yield _without(element, node), type(node)([*node.elts[:index], *blank, *node.elts[index + 1 :]], node.ctx)
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub | ast.BitOr):
        yield _without(node.right, node), node.left
        yield _without(node.left, node), node.right
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not | ast.USub) and not is_condition:
        yield _becomes(node, node.operand)
    elif isinstance(node, ast.Name) and node.id in _OPPOSITES:
        yield _becomes(node, ast.Name(_OPPOSITES[node.id], node.ctx))
    elif isinstance(node, ast.Constant) and type(node.value) in (bool, int):
        yield _becomes(node, ast.Constant(not node.value if isinstance(node.value, bool) else node.value + 1))
    elif _acts(node):
        yield f"`{_show(node)}` is skipped", ast.Pass()


def _acts(node: ast.AST) -> bool:
    """A statement that can be left out with no name going undefined."""
    if isinstance(node, ast.Assign):
        return not all(isinstance(target, ast.Name | ast.Tuple) for target in node.targets)
    return isinstance(node, ast.Raise | ast.AugAssign) or (
        isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant)
    )


def _without(part: ast.AST, whole: ast.AST) -> str:
    return f"`{_show(part)}` is dropped from `{_show(whole)}`"


def _becomes(old: ast.AST, new: ast.AST) -> tuple[str, ast.AST]:
    return f"`{_show(old)}` becomes `{_show(new)}`", new


def _show(node: ast.AST) -> str:
    text = ast.unparse(node)
    return text if len(text) <= 70 else text[:67] + "..."
