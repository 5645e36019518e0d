"""`# tfshim: ignore[RULES]`, with which the user switches rules off on a line."""

import ast
import functools
import re

from codemods.analysis.module import Module
from codemods.analysis.source import Source
from codemods.edit import layout
from codemods.edit.splice import INSERTS
from codemods.engine import places
from codemods.engine.findings import Finding, Place
from codemods.engine.rules import Phase, Rule, all_rules

_IGNORE = re.compile(r"#\s*tfshim:\s*ignore(?:\s*\[([^\]]*)\]|(?![\w\[-]))")
# What a comment without brackets names: every code starts with it.
_EVERY_RULE = ""


def has_comments(source: Source) -> bool:
    return _has_directive(source.text)


@functools.lru_cache(maxsize=8)
def _has_directive(text: str) -> bool:
    """Asked for every finding, so a long file must not be searched each time."""
    return "tfshim:" in text


def is_suppressed(source: Source, rule: Rule, finding: Finding) -> bool:
    if not has_comments(source):
        return False
    prefixes = _prefixes_at(source, finding.node)
    adds_lines = bool(finding.edits) and all(edit.kind in INSERTS for edit in finding.edits)
    if rule.phase >= Phase.FINISH and adds_lines:
        # A switch or an import that the whole file needs is only reported at some line.
        return rule.code.startswith(tuple(prefixes - {_EVERY_RULE}))
    return _stop(prefixes, rule)


def is_left_alone(module: Module, node: ast.AST, code: str) -> bool:
    """Whether a comment keeps a rule from rewriting a node."""
    prefixes = _prefixes_at(module, node) if has_comments(module) else set()
    return bool(prefixes) and any(_stop(prefixes, rule) for rule in all_rules() if rule.code == code)


def names(source: Source, line: int, code: str) -> bool:
    """Whether a line's comment switches off a code that is the engine's own."""
    return code.startswith(tuple(_prefixes(source, line)))


def forbids_lifting(module: Module, rule: Rule) -> bool:
    """Whether a comment names a rule that lifts the whole module. It then counts on any line."""
    named = {prefix for line in _lines_with_a_comment(module) for prefix in _prefixes(module, line)}
    return rule.code.startswith(tuple(named - {_EVERY_RULE}))


def protected_lines(module: Module, rule: Rule) -> set[str]:
    """The stripped lines of the statements that a rule must leave as they are."""
    marked = {line for line in _lines_with_a_comment(module) if _stop(_prefixes(module, line), rule)}
    lines: set[int] = set()
    for node in module.index.parents if marked else ():
        if isinstance(node, ast.stmt) and not marked.isdisjoint(own := places.lines_of(module, node)):
            lines.update(range(min(own), max(own) + 1))
    return {module.lines[line - 1].strip() for line in lines}


def _lines_with_a_comment(source: Source) -> list[int]:
    if not has_comments(source):
        return []
    return [number for number, line in enumerate(source.lines, 1) if _IGNORE.search(line)]


def _prefixes_at(source: Source, node: ast.AST | Place) -> set[str]:
    return {prefix for line in places.lines_of(source, node) for prefix in _prefixes(source, line)}


def _prefixes(source: Source, line: int) -> set[str]:
    """The codes, or starts of codes, that a line's comment switches off. Rules may be given by name."""
    found = set()
    text = source.lines[line - 1]
    for comment in layout.comments_in(text) if "tfshim:" in text else []:
        for match in _IGNORE.finditer(comment):
            if match[1] is None:
                found.add(_EVERY_RULE)
            else:
                words = filter(None, re.split(r"[\s,]+", match[1]))
                found.update(_codes_by_name().get(word, word.upper()) for word in words)
    return found


def _stop(prefixes: set[str], rule: Rule) -> bool:
    return any(code.startswith(tuple(prefixes)) for code in _codes_that_stop(rule))


@functools.cache
def _codes_by_name() -> dict[str, str]:
    return {rule.name: rule.code for rule in all_rules()}


@functools.cache
def _codes_that_stop(rule: Rule) -> set[str]:
    """A line that the user keeps from being modernised is not normalised, nor reported as left over."""
    if rule.phase not in (Phase.NORMALISE, Phase.FINISH):
        return {rule.code}
    family = (other for other in all_rules() if other.code[:2] == rule.code[:2])
    return {rule.code, *(other.code for other in family if other.phase is Phase.MODERNISE)}
