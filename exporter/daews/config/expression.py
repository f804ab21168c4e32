"""Conditions on a row, such as `paid <= price * 1.2`. They are parsed and translated, never run as Python."""

import ast
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, Literal

import polars as pl

Kind = Literal["numeric", "categorical"]
_LONGEST = 500
_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_EQUALITY = {ast.Eq: operator.eq, ast.NotEq: operator.ne}
_ORDER = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_ALLOWED = "columns, numbers, 'text', + - * /, abs(), comparisons, in [...], and, or, not"


@dataclass(frozen=True)
class Condition:
    holds: pl.Expr  # null where a missing value leaves it open
    columns: dict[str, Kind]


def parse_condition(text: str, locate: Callable[[str], str] = str) -> Condition:
    """`locate` gives a column's name in the frame. Raises ValueError."""
    if len(text) > _LONGEST:
        raise ValueError(f"a check is limited to {_LONGEST} characters; split it")
    translator = _Translator(locate)
    try:
        return Condition(translator.truth(ast.parse(text.strip(), mode="eval").body), translator.columns)
    except (SyntaxError, RecursionError, OverflowError):
        raise ValueError(f"{text!r} is not a condition; write one such as `low <= high`") from None


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _refusal(node: ast.expr, wanted: str) -> ValueError:
    return ValueError(f"`{ast.unparse(node)}` is not {wanted}; a check may use {_ALLOWED}")


class _Translator:
    def __init__(self, locate: Callable[[str], str]) -> None:
        self._locate = locate
        self.columns: dict[str, Kind] = {}

    def truth(self, node: ast.expr) -> pl.Expr:
        match node:
            case ast.BoolOp(op, values):
                return reduce(
                    operator.and_ if isinstance(op, ast.And) else operator.or_, map(self.truth, values)
                )
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.truth(operand)
            case ast.Compare(first, ops, others):
                pairs = zip(ops, pairwise([first, *others]), strict=True)
                return reduce(operator.and_, (self._compare(node, op, *sides) for op, sides in pairs))
        raise _refusal(node, "a condition")

    def _compare(self, whole: ast.expr, op: ast.cmpop, left: ast.expr, right: ast.expr) -> pl.Expr:
        if isinstance(op, ast.In | ast.NotIn) and isinstance(right, ast.List | ast.Tuple) and right.elts:
            among = pl.any_horizontal(self._compare(whole, ast.Eq(), left, each) for each in right.elts)
            return among if isinstance(op, ast.In) else ~among
        textual = _is_text(left) or _is_text(right)
        known: dict[Any, Callable[[pl.Expr, pl.Expr], pl.Expr]] = {**_EQUALITY, **({} if textual else _ORDER)}
        if type(op) not in known:
            raise _refusal(whole, "a comparison that daews knows")
        side = self._text if textual else self._number
        return known[type(op)](side(left), side(right))

    def _text(self, node: ast.expr) -> pl.Expr:
        return pl.lit(ast.literal_eval(node)) if _is_text(node) else self._column(node, "categorical")

    def _number(self, node: ast.expr) -> pl.Expr:
        match node:
            case ast.Constant(int() | float() as value) if not isinstance(value, bool):
                return pl.lit(float(value))
            case ast.UnaryOp(ast.USub(), operand):
                return -self._number(operand)
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                result: pl.Expr = _ARITHMETIC[type(op)](self._number(left), self._number(right))
                return result.fill_nan(None)
            case ast.Call(ast.Name("abs"), [argument], []):
                return self._number(argument).abs()
        return self._column(node, "numeric")

    def _column(self, node: ast.expr, kind: Kind) -> pl.Expr:
        match node:
            case ast.Name(name) | ast.Call(ast.Name("column"), [ast.Constant(str(name))], []):
                if self.columns.setdefault(name, kind) != kind:
                    raise ValueError(f"{name!r} is used both as a number and as text; choose one")
                return pl.col(self._locate(name))
        raise _refusal(node, "a column or a value")
