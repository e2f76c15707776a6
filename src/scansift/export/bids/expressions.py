"""Evaluate the small language in which the BIDS schema states its rules."""

import operator
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from bidsschematools import expressions as syntax

_CONSTANTS = {"true": True, "false": False, "null": None}
_TYPES = {type(None): "null", bool: "boolean", str: "string", list: "array", dict: "object"}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _numbers(value: Any) -> list[Any]:
    return [each for each in _listed(value) if each != "n/a"]


_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt,
    ">=": operator.ge, "+": operator.add, "-": operator.sub, "*": operator.mul,
    "/": operator.truediv, "%": operator.mod, "**": operator.pow,
    "in": lambda part, whole: part in whole,
}  # fmt: skip
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "allequal": lambda one, other: one is not None and one == other,
    "index": lambda values, value: values.index(value),
    "intersects": lambda one, other: [x for x in _listed(one) if x in _listed(other)] or False,
    "length": len,
    "match": lambda text, pattern: pattern is not None and bool(re.search(pattern, text)),
    "max": lambda values: max(_numbers(values)),
    "min": lambda values: min(_numbers(values)),
    "sorted": lambda values: sorted(values),
    "type": lambda value: _TYPES.get(type(value), "number"),
}

_parse = cache(syntax.parse)


def evaluate(expression: str, context: Mapping[str, Any]) -> Any:
    """Return an expression's value. As in the validator, what cannot be worked out is None."""
    return _value(_parse(expression), context)


def _value(node: Any, context: Mapping[str, Any]) -> Any:
    match node:
        case str() if node[0] in "'\"":
            return node[1:-1]
        case str():
            return _CONSTANTS.get(node, context.get(node))
        case syntax.Array():
            return [_value(each, context) for each in node.elements]
        case syntax.Object():
            return {}
        case syntax.RightOp():
            return not _value(node.rh, context)
        case syntax.BinOp(op="&&"):
            return _value(node.lh, context) and _value(node.rh, context)
        case syntax.BinOp(op="||"):
            return _value(node.lh, context) or _value(node.rh, context)
        case syntax.BinOp():
            return _apply(_OPERATORS[node.op], _value(node.lh, context), _value(node.rh, context))
        case syntax.Property():
            return _apply(operator.getitem, _value(node.name, context), node.field)
        case syntax.Element():
            return _apply(operator.getitem, _value(node.name, context), _value(node.index, context))
        case syntax.Function():
            return _apply(_FUNCTIONS.get(node.name), *(_value(each, context) for each in node.args))
    return node


def _apply(function: Callable[..., Any] | None, *values: Any) -> Any:
    try:
        return function(*values) if function else None
    except (TypeError, ValueError, LookupError, ArithmeticError):
        return None
