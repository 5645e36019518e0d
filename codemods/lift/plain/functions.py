"""Writes a slice or a block as the lines of a function."""

from __future__ import annotations

from codemods.lift.plain.model import (
    TAPE,
    Block,
    Body,
    Code,
    Slice,
    Step,
    Symbol,
    imported,
    joined,
    symbols_of,
)
from codemods.lift.plain.naming import Names
from codemods.lift.plain.steps import Unit, steps_of
from codemods.lift.plain.wrapping import INDENT, call_text, fitted


def indent(lines: list[str], margin: str = INDENT) -> list[str]:
    return [margin + line if line else line for line in lines]


def statement_lines(step: Step, prefix: str, value: str, column: int = 2 * len(INDENT)) -> list[str]:
    """`prefix` and `value` under the step's comments."""
    text = prefix + value if step.is_statement or value.startswith("for ") else fitted(prefix, value, column)
    lines = text.split("\n")
    lines[-1] += f"  {step.trailing}" if step.trailing else ""
    return [*step.comments, *lines]


class Writer:
    def __init__(
        self, names: Names, body: Body, inputs: list[Symbol], units: list[Unit], result: Code
    ) -> None:
        self._names, self._body, self._units, self._result = names, body, units, result
        self._local = names.locals_of(body, inputs, units, result)
        self._parameters = [*(["self"] if body.owner else []), *(self._local[symbol] for symbol in inputs)]
        codes = [unit.value if isinstance(unit, Step) else tuple(unit.inputs) for unit in units]
        self._read = {symbol for code in (*codes, result) for symbol in symbols_of(code)}

    def _spell(self, code: Code) -> str:
        return self._names.spell(code, self._body, self._local)

    def lines(self, name: str, taped: int = 0) -> list[str]:
        units = self._units
        returned = units[-1] if len(units) > taped and self._is_result(units[-1]) else None
        body = [line for unit in units[taped:] for line in self._unit(unit, unit is returned)]
        if taped:
            gradients = sum(
                TAPE in step.value and bool(step.effect or "list(" in step.value) for step in steps_of(units)
            )
            tape = self._spell(
                (
                    imported("tensorflow.GradientTape"),
                    "(persistent=True)" if gradients > 1 else "()",
                    " as ",
                    TAPE,
                )
            )
            body[:0] = [
                f"with {tape}:",
                *indent([line for unit in units[:taped] for line in self._unit(unit, False)] or ["pass"]),
            ]
        if self._result and not returned and self._result != ("None",):
            body += f"return {self._spell(self._result)}".split("\n")
        code = any(not line.lstrip().startswith("#") for line in body)
        return [
            *call_text(f"def {name}(", self._parameters, len(INDENT), "):").split("\n"),
            *indent(body if code else [*body, "pass"]),
        ]

    def _is_result(self, unit: Unit) -> bool:
        if isinstance(unit, Block):
            return self._result == joined((symbol,) for symbol in unit.outputs)
        return bool(unit.target) and self._result == unit.target

    def _unit(self, unit: Unit, returned: bool) -> list[str]:
        if isinstance(unit, Block):
            callee = ("self." if self._body.owner else "") + self._names.functions[unit]
            wanted = [self._local[s] if s in self._read else "_" for s in unit.outputs]
            target = "return " if returned else f"{', '.join(wanted)} = " if set(wanted) != {"_"} else ""
            return call_text(
                f"{target}{callee}(", [self._local[s] for s in unit.inputs], 3 * len(INDENT)
            ).split("\n")
        if not unit.value:
            return list(unit.comments)
        target, value = self._spell(unit.target), self._spell(unit.value)
        if target == value:
            return list(unit.comments)
        if returned:
            return statement_lines(unit, "return ", value)
        if target and self._read.intersection(unit.defines):
            return statement_lines(unit, f"{target} = ", value)
        return statement_lines(unit, "", self._spell(unit.as_loop) or value)


def slice_lines(names: Names, function: Slice) -> list[str]:
    units = [*function.taped, *function.rest]
    writer = Writer(names, function.body, function.parameters, units, function.fetch.code)
    return writer.lines(names.methods.get(function) or names.functions[function], len(function.taped))


def block_lines(names: Names, block: Block) -> list[str]:
    result = joined((symbol,) for symbol in block.outputs)
    return Writer(names, block.steps[0].body, block.inputs, list(block.steps), result).lines(
        names.functions[block]
    )
