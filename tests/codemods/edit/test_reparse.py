"""A tree put together from old statements is the tree that the new text parses to."""

import ast
import random
from pathlib import Path

import pytest

from codemods.analysis.scopes import Index
from codemods.edit import reparse
from codemods.edit.hunks import applied
from codemods.engine import Options, Project

PROGRAM = '''\
"""Two
lines."""
import a; import b
é = "é"; f = (
    "é")  # note
@first
@ second(
    1)
class C(Base):
    x = 1
    y = 2

    @(
        third
    )
    async def method(self, p=lambda q: [r for r in q if r], *rest):
        with one as two, three:
            s = """
text = 1
more = 2
"""
            return f"{s!r:>{p}}"
        pass;
        pass;
if a:
    b = 1
    c = 2
elif b:
    d = 3
    e = 4
else:
    if c: g = 5; h = (
        6)
try:
    i = 1 + \\
        2
    j = {**i, 1: 2}
except E as error:
    k = 1
    m = 2
finally:
    n = 1
    o = 2
match a:
    case [1, *others] if others:
        t = 1
        u = 2
\fwhile a:
\tv = 1
\tw = 2
last = 1
'''
INSERTED = [
    "",
    "new = 1\n",
    "\n\n# remark\n",
    "@new\n",
    "else: pass\n",
    "if new:\n",
    '"""\n',
    "(\n",
    ")\n",
    "z = \\\n",
]


def changes(chance, module):
    for line in sorted(chance.sample(range(len(module.lines) - 1), chance.randint(1, 3))):
        start = module.line_starts[line]
        indent = module.lines[line].removesuffix(module.lines[line].lstrip())
        new = chance.choice(INSERTED)
        end = module.line_starts[line + chance.randint(0, 1)]
        yield start, end, new and chance.choice([indent, indent, indent + "    ", ""]) + new


def described(index):
    number = {node: position for position, node in enumerate([index.tree, *index.parents])}
    return (
        ast.dump(index.tree, include_attributes=True),
        [(type(node), number[parent]) for node, parent in index.parents.items()],
        {kind: [number[node] for node in nodes] for kind, nodes in index.by_type.items() if nodes},
    )


@pytest.mark.parametrize("seed", range(5))
def test_any_edits_give_the_tree_or_the_error_of_a_whole_parse(seed):
    chance, reused = random.Random(seed), 0
    for _ in range(60):
        module = Project(Path("/p"), Options()).add(Path("/p/m.py"), PROGRAM)
        for _ in range(5):
            text, origins, kept = applied(module, list(changes(chance, module)))
            try:
                whole = Index(ast.parse(text))
            except SyntaxError:
                with pytest.raises(SyntaxError):
                    reparse.draft(module, text, kept)
                continue
            draft = reparse.draft(module, text, kept)
            index = draft.finished(module.index)
            assert described(index) == described(whole), text
            reused += bool(draft.runs)
            module.update(text, origins)
            module.tree, module.index = index.tree, index
    assert reused > 20
