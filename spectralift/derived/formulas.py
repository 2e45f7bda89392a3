"""Formulas of a spectrum's values: parsed into a tree, and worked out with their slopes by NumPy."""

import ast
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.derived.indices import INDICES
from spectralift.errors import InvalidInput

LONGEST = 300
"""In characters. It bounds the depth of the tree too."""
_TYPESET = str.maketrans({"^": "**", "−": "-", "–": "-", "×": "*", "·": "*"})


class _Operation(NamedTuple):
    value: Callable[..., Any]
    slopes: tuple[Callable[..., Any], ...]
    """The derivative by each argument, from the result and the arguments."""


_OPERATORS: dict[type, _Operation] = {
    ast.Add: _Operation(np.add, (lambda y, a, b: 1, lambda y, a, b: 1)),
    ast.Sub: _Operation(np.subtract, (lambda y, a, b: 1, lambda y, a, b: -1)),
    ast.Mult: _Operation(np.multiply, (lambda y, a, b: b, lambda y, a, b: a)),
    ast.Div: _Operation(np.divide, (lambda y, a, b: 1 / b, lambda y, a, b: -y / b)),
    ast.Pow: _Operation(np.power, (lambda y, a, b: b * a ** (b - 1), lambda y, a, b: y * np.log(a))),
    ast.UAdd: _Operation(np.positive, (lambda y, a: 1,)),
    ast.USub: _Operation(np.negative, (lambda y, a: -1,)),
}
_FUNCTIONS = {
    "sqrt": _Operation(np.sqrt, (lambda y, a: 0.5 / y,)),
    "log": _Operation(np.log, (lambda y, a: 1 / a,)),
    "log10": _Operation(np.log10, (lambda y, a: np.float32(np.log10(np.e)) / a,)),
    "exp": _Operation(np.exp, (lambda y, a: y,)),
    "abs": _Operation(np.abs, (lambda y, a: np.sign(a),)),
}


class Term(NamedTuple):
    """A number, the spectrum's value at a wavelength, or an operation on other terms."""

    number: float = 0.0
    nm: float | None = None
    operation: _Operation | None = None
    arguments: tuple["Term", ...] = ()

    @property
    def wavelengths(self) -> set[float]:
        return {self.nm} if self.nm is not None else set().union(*(a.wavelengths for a in self.arguments))

    def at(self, spectrum: Mapping[float, Floats], with_slopes: bool) -> tuple[Any, dict[float, Any]]:
        """The term's value, and if asked its derivative by the value at each of its wavelengths."""
        if self.nm is not None:
            return spectrum[self.nm], {self.nm: 1} if with_slopes else {}
        if self.operation is None:
            return np.float32(self.number), {}
        values, inner = zip(*(term.at(spectrum, with_slopes) for term in self.arguments), strict=True)
        result, slopes = self.operation.value(*values), dict[float, Any]()
        for slope_of, own in zip(self.operation.slopes, inner, strict=True):
            outer = slope_of(result, *values) if own else 0
            for nm, slope in own.items():
                slopes[nm] = slopes[nm] + outer * slope if nm in slopes else outer * slope
        return result, slopes


def parse_formula(text: str) -> Term:
    """An index's name, or arithmetic on such names, numbers, and values such as `R531` and `R531.5`."""
    if len(text) > LONGEST:
        raise _refusal(text, f"has {len(text):,} characters, and the limit is {LONGEST}")
    plain = " ".join(text.translate(_TYPESET).split())
    if stray := re.search(r"[^A-Za-z0-9 .+\-*/()]", plain):
        raise _refusal(text, f"holds {stray[0]!r}. Its signs are + - * / ^ and round brackets")
    if joined := re.search(r"(?<![A-Za-z0-9])[0-9.]+([eE][-+]?[0-9]+)?+[A-Za-z]\w*", plain):
        raise _refusal(text, f"holds {joined[0]!r}. Write a product with *, and a value as in R531")
    try:
        # Python's grammar gives the tree. Nothing is compiled, and `_term` takes only arithmetic from it.
        tree = ast.parse(re.sub(r"\b([Rr][0-9]+)\.(?=[0-9])", r"\1_", plain), mode="eval").body
    except SyntaxError:
        raise _refusal(text, "is incomplete, or its brackets or signs do not match") from None
    term = _term(tree, text)
    if not term.wavelengths:
        raise _refusal(text, "uses no value of the spectrum, such as R531")
    return term


def _term(node: ast.expr, text: str) -> Term:
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool) and number < 1e38:
            return Term(number=number)
        case ast.Name(id=name) if re.fullmatch(r"[Rr][0-9]+(_[0-9]+)?", name):
            return Term(nm=float(name[1:].replace("_", ".")))
        case ast.Name(id=name) if name.upper() in INDICES:
            return parse_formula(INDICES[name.upper()])
        case ast.Name(id=name):
            raise InvalidInput(
                f"There is no index {name[:40]!r}. Choose one of {', '.join(INDICES)}, or give a formula "
                "such as (R531 - R570) / (R531 + R570), in which R531 is the value at 531 nm.",
                "invalid_parameter",
            )
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            operation, arguments = _OPERATORS[type(sign)], [left, right]
        case ast.UnaryOp(unary, operand) if type(unary) in _OPERATORS:
            operation, arguments = _OPERATORS[type(unary)], [operand]
        case ast.Call(ast.Name(id=name), [argument], []) if name.lower() in _FUNCTIONS:
            operation, arguments = _FUNCTIONS[name.lower()], [argument]
        case _:
            known = f"numbers, values such as R531, + - * / ^ and {', '.join(_FUNCTIONS)}"
            raise _refusal(text, f"holds {ast.unparse(node)[:60]!r}. A formula is made of {known}")
    return Term(operation=operation, arguments=tuple(_term(each, text) for each in arguments))


def _refusal(text: str, fault: str) -> InvalidInput:
    return InvalidInput(f"The formula {text[:80]!r} {fault}.", "invalid_parameter")
