"""However a program is laid out, migrating it gives the same code, and keeps every comment."""

import ast
import functools
import io
import re
import tokenize

import libcst as cst
import pytest

from tests.support import CASES, migrate
from tests.support.migrating import as_files


def reindented(unit):
    def layout(code):
        return cst.parse_module(code).with_changes(default_indent=unit).code

    return layout


def with_a_comment_on_every_line(code):
    lines = code.split("\n")
    tokens = list(tokenize.generate_tokens(io.StringIO(code).readline))
    for before, token in zip(tokens, tokens[1:]):
        if (
            token.type in (tokenize.NEWLINE, tokenize.NL)
            and before.type != tokenize.COMMENT
            and token.start[1]
        ):
            lines[token.start[0] - 1] += f"  # naïve remark {token.start[0]}."
    return "\n".join(lines)


class _Exploder(cst.CSTTransformer):
    def visit_FormattedString(self, node):
        return False

    def leave_Call(self, original, call):
        line_break = cst.ParenthesizedWhitespace(indent=True, last_line=cst.SimpleWhitespace("      "))
        if not call.args or isinstance(call.args[0].value, cst.GeneratorExp):
            return call
        arguments = [each.with_changes(comma=cst.Comma(whitespace_after=line_break)) for each in call.args]
        return call.with_changes(args=arguments, whitespace_before_args=line_break)


def with_an_argument_on_each_line(code):
    return cst.parse_module(code).visit(_Exploder()).code


def with_semicolons(code):
    class Joiner(cst.CSTTransformer):
        def leave_SimpleStatementLine(self, original, line):
            *others, last = line.body
            return line.with_changes(body=[*others, last.with_changes(semicolon=cst.Semicolon())])

    return cst.parse_module(code).visit(Joiner()).code


def with_form_feeds(code):
    return re.sub(r"(?m)^(?=def |class |if __name__)", "\f\n", code)


LAYOUTS = {
    "tabs": reindented("\t"),
    "two spaces": reindented("  "),
    "comments": with_a_comment_on_every_line,
    "exploded calls": with_an_argument_on_each_line,
    "comments in calls": lambda code: with_a_comment_on_every_line(with_an_argument_on_each_line(code)),
    "semicolons": with_semicolons,
    "form feeds": with_form_feeds,
    "unparsed": lambda code: ast.unparse(ast.parse(code)) + "\n",
}


def meaning(files):
    return {name: ast.unparse(ast.parse(text)) for name, text in files.items() if name.endswith(".py")}


@functools.cache
def usual_meaning(case):
    return meaning(migrate(as_files(CASES / case), twice=False).files)


def remarks(files):
    return {(name, each) for name, text in files.items() for each in re.findall(r"remark \d+\.", text)}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("case", sorted(file.parent.name for file in CASES.glob("*/case.json")))
def test_the_layout_does_not_matter(case, layout):
    files = as_files(CASES / case)
    odd = {name: LAYOUTS[layout](text) if name.endswith(".py") else text for name, text in files.items()}
    migrated = migrate(odd).files
    assert meaning(migrated) == usual_meaning(case)
    assert remarks(migrated) == remarks(odd)
