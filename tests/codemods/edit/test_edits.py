"""Edits keep layout and comments, nest, and never half apply."""

import ast
from pathlib import Path

import libcst
import pytest

from codemods.edit.splice import splice
from codemods.engine import Options, Project, edits


def module_of(text):
    return Project(Path("/p"), Options()).add(Path("/p/m.py"), text)


def find(module, source):
    nodes = [node for node in ast.walk(module.tree) if hasattr(node, "lineno")]
    return [node for node in nodes if module.source(node).startswith(source)]


def edited(text, make):
    module = module_of(text)
    done = splice(module, [[edit] for edit in make(module)])
    assert not done.waiting
    assert len(done.origins) == done.text.count("\n") + 1
    ast.parse(done.text)
    return done.text


@pytest.mark.parametrize(
    "before, change, after",
    [
        ("f(a, b)", {"rename": {1: "rate"}}, "f(a, rate=b)"),
        ("f(a, k = 1)", {"rename": {"k": "j"}, "put": {"j": "2"}}, "f(a, j = 2)"),
        ("f(a, k=1)", {"drop": ["k"]}, "f(a)"),
        ("f(k=1, j=2)", {"drop": ["k"]}, "f(j=2)"),
        ("f(k=1)", {"drop": ["k"], "put": {"j": "2"}}, "f(j=2)"),
        ("f(\n    k=1,\n)", {"drop": ["k"]}, "f()"),
        ("f()", {"put": {"a": "1", "b": "2"}, "func": "g"}, "g(a=1, b=2)"),
        ("f(x for x in y)", {"put": {"a": "1"}}, "f((x for x in y), a=1)"),
        ("f(\n    a,  # why\n)", {"put": {"b": "1"}}, "f(\n    a,  # why\n    b=1,\n)"),
        ("f(\n    a  # why\n)", {"put": {"b": "1"}}, "f(\n    a,  # why\n    b=1\n)"),
        ("f(a,\n  b)", {"put": {"c": "1"}}, "f(a,\n  b,\n  c=1)"),
        ("f(\n    a=1,  # one\n    b=2,\n)", {"drop": ["a"]}, "f(\n    # one\n    b=2,\n)"),
        ("f(\n    a=1,  # one\n    b=2,\n)", {"drop": ["b"]}, "f(\n    a=1,  # one\n)"),
    ],
)
def test_a_call_keeps_its_layout(before, change, after):
    assert edited(before + "\n", lambda m: [edits.edit_call(m.nodes(ast.Call)[0], **change)]) == after + "\n"


@pytest.mark.parametrize(
    "before, change, after",
    [
        ("{}", {"put": {"a": "1"}}, '{"a": 1}'),
        ("{'a': 1, **b}", {"rename": {"a": "c"}, "put": {"d": "2"}}, "{'c': 1, **b, 'd': 2}"),
        ('{\n    "a": 1,  # one\n}', {"put": {"b": "2"}}, '{\n    "a": 1,  # one\n    "b": 2,\n}'),
        ('{\n    "a": 1,\n    "b": 2\n}', {"drop": ["b"]}, '{\n    "a": 1\n}'),
        ('{\n    "a": 1,\n}', {"drop": ["a"], "put": {"b": "2"}}, '{\n    "b": 2,\n}'),
    ],
)
def test_a_dict_keeps_its_layout(before, change, after):
    got = edited(f"x = {before}\n", lambda m: [edits.edit_dict(m.nodes(ast.Dict)[0], **change)])
    assert got == f"x = {after}\n"


def test_edits_nest_and_get_parentheses():
    def make(module):
        outer, inner = module.nodes(ast.Call)
        return [edits.replace(outer, "1 - ", outer.args[0]), edits.replace(inner, inner.args[0], " * 2")]

    assert edited("é = 'é' + f(g(a or b) + 1).x\n", make) == "é = 'é' + (1 - (((a or b) * 2) + 1)).x\n"


def test_a_node_can_be_wrapped():
    assert edited("y = a + b\n", lambda m: [edits.replace(n, "f(", n, ")") for n in m.nodes(ast.BinOp)]) == (
        "y = f(a + b)\n"
    )


@pytest.mark.parametrize(
    "before, after",
    [
        ("a\ngo()\nb\n", "a\nb\n"),
        ("a\n\ngo()\n\nb\n", "a\n\nb\n"),
        ("if a:\n    go()\n    go()\n", "if a:\n    pass\n"),
        ("if a: go()\n", "if a:\n    pass\n"),
        ("a\ngo()  # why\n", "a\n# why\n"),
        ("a; go(); b\n", "a\nb\n"),
        ("go(\n    1,  # one\n)\nb\n", "# one\nb\n"),
    ],
)
def test_deleting_keeps_comments_and_blocks(before, after):
    assert (
        edited(before, lambda m: [edits.delete(n) for n in find(m, "go") if isinstance(n, ast.Expr)]) == after
    )


def test_statements_are_indented_but_strings_are_not():
    def make(module):
        statement = module.nodes(ast.Assign)[0]
        return [
            edits.insert_before(statement, "before()"),
            edits.replace_statement(statement, "with c:\n    ", statement),
            edits.insert_after(statement, "if d:\n    after()"),
        ]

    got = edited('def f():\n\t# why\n\tx = g("""\n\ttext""",\n\t\t1)  # end\n', make)
    assert got == (
        'def f():\n\tbefore()\n\t# why\n\twith c:\n\t\tx = g("""\n\ttext""",\n\t\t\t1)  # end\n'
        "\tif d:\n\t\tafter()\n"
    )


def test_unwrapping_keeps_the_edits_inside():
    def make(module):
        return [edits.unwrap(module.nodes(ast.With)[0]), edits.delete(module.nodes(ast.Expr)[0])]

    got = edited("def f():\n    with g:  # head\n        a()\n        # own\n        b()\n    c()\n", make)
    assert got == "def f():\n    # head\n    # own\n    b()\n    c()\n"


def test_libcst_loses_no_byte_of_a_statement():
    class Rename(libcst.CSTTransformer):
        def leave_Name(self, _, node):
            return node.with_changes(value="z") if node.value == "a" else node

    text = "def f():\n  try:\n    a\n  except X :\n    b\n"
    got = edited(text, lambda m: [edits.transform(m.nodes(ast.Try)[0], lambda node: node.visit(Rename()))])
    assert got == text.replace(" a\n", " z\n")


def test_of_two_findings_that_collide_one_waits_whole():
    module = module_of("f(a)\ng(b)\n")
    first, second = module.nodes(ast.Call)
    done = splice(
        module, [[edits.replace(first, "x")], [edits.replace(first.args[0], "y"), edits.replace(second, "z")]]
    )
    assert (done.text, done.waiting) == ("x\ng(b)\n", {1})


def test_lines_remember_where_they_came_from():
    module = module_of("a\nb\nc\nd\n")
    a, b, c, _ = module.tree.body
    done = splice(module, [[edits.insert_before(a, "new"), edits.delete(b), edits.replace(c.value, "e")]])
    assert done.text == "new\na\ne\nd\n"
    assert done.origins[:4] == [-1, 1, 3, 4]


def test_a_link_of_a_chain_gets_no_more_parentheses():
    chain = "c = (\n    C()\n    .a(x=1)\n    .b()\n)\n"
    got = edited(chain, lambda m: [edits.edit_call(m.nodes(ast.Call)[1], rename={"x": "y"})])
    assert got == chain.replace("x=", "y=")


def first(module):
    return module.tree.body[0]


@pytest.mark.parametrize(
    "before, make, after",
    [
        ("async def  f(a): ...", lambda m: [edits.rename(first(m), "g")], "async def  g(a): ..."),
        ("from  a.b import c", lambda m: [edits.rename(first(m), "d.e")], "from  d.e import c"),
        ("(a\n .b)", lambda m: [edits.rename(first(m).value, "c")], "(a\n .c)"),
        ("a.b", lambda m: [edits.rename(m.nodes(ast.Name)[0], "c")], "c.b"),
        ("f(k = k)", lambda m: [edits.rename(m.nodes(ast.keyword)[0], "j")], "f(j = k)"),
        (
            "@a\ndef f(x) -> {1: 2}:  # why: this\n    pass",
            lambda m: [edits.decorate(first(m), "b"), edits.rename(first(m), "g")],
            "@b\n@a\ndef g(x) -> {1: 2}:  # why: this\n    pass",
        ),
        (
            "@a(1)  # why\n@b\ndef f(): pass",
            lambda m: [edits.undecorate(first(m), first(m).decorator_list[0])],
            "# why\n@b\ndef f(): pass",
        ),
        ("class A: pass", lambda m: [edits.add_base(first(m), "B")], "class A(B): pass"),
        ("class A(k=1): pass", lambda m: [edits.add_base(first(m), "B")], "class A(B, k=1): pass"),
        (
            "class A(\n  C,\n): pass",
            lambda m: [edits.add_base(first(m), "B")],
            "class A(\n  B,\n  C,\n): pass",
        ),
        (
            "def f(\n  a,  # why\n): pass",
            lambda m: [edits.add_parameters(first(m), "*, b=None")],
            "def f(\n  a,  # why\n  *,\n  b=None,\n): pass",
        ),
        ("def f(a, **k): pass", lambda m: [edits.add_parameters(first(m), "*b")], "def f(a, *b, **k): pass"),
        (
            "lambda a, b=1: a",
            lambda m: [edits.add_parameters(first(m).value, *added) for added in [("*c", "b"), ("**d",)]],
            "lambda a, *c, b=1, **d: a",
        ),
        ("def f(a, /, b): pass", lambda m: [edits.drop_parameter(first(m), "a")], "def f(b): pass"),
        ("def f(a, *, b=1): pass", lambda m: [edits.drop_parameter(first(m), "b")], "def f(a): pass"),
        ("with a as b, c: d", lambda m: [edits.drop_target(first(m), "b")], "with a, c: d"),
        (
            "with (a), b, c:\n  d",
            lambda m: [edits.drop_context(first(m), item) for item in first(m).items[::2]],
            "with b:\n  d",
        ),
        (
            "with a, b: c; d",
            lambda m: [edits.drop_context(first(m), item) for item in first(m).items],
            "c\nd",
        ),
        (
            "from a import (\n    b,\n)",
            lambda m: [edits.edit_aliases(first(m), add=["c as d"])],
            "from a import (\n    b,\n    c as d,\n)",
        ),
        (
            "f(x for x in y)",
            lambda m: [edits.replace(g, "g(", g, ")") for g in first(m).value.args],
            "f(g((x for x in y)))",
        ),
        ("f(1)", lambda m: [edits.replace(first(m).value, first(m).value.args[0], ".real")], "(1).real"),
        ("f(a\n  + b)", lambda m: [edits.replace(first(m).value, first(m).value.args[0])], "(a\n  + b)"),
    ],
)
def test_a_part_of_a_statement_changes_alone(before, make, after):
    assert edited(before + "\n", make) == after + "\n"


def test_a_new_function_takes_statements_with_their_comments_and_edits():
    def make(module):
        loop = module.nodes(ast.For)[0]
        return [
            edits.insert_before(first(module), "def g():\n    ", loop, "\n\n"),
            edits.replace_statement(loop, "g()"),
            edits.insert_after(loop.body[-1], "c()"),
            edits.rename(loop.iter, "z"),
        ]

    module = module_of(
        "if a:\n  if b:\n    for x in y:  # all\n      f(1,\n        2)\n\n      b()  # last\n"
    )
    assert splice(module, [make(module)]).text.startswith(
        "def g():\n  for x in z:  # all\n    f(1,\n      2)\n\n    b()  # last\n    c()\n\n\nif a:\n"
    )


def test_what_is_inserted_at_the_end_of_a_block_follows_it_when_it_is_unwrapped():
    def make(module):
        return [edits.unwrap(first(module)), edits.insert_after(first(module).body[0], "c()")]

    assert edited("with g:\n    try:\n        a()\n    except X :\n        b()\nd()\n", make) == (
        "try:\n    a()\nexcept X :\n    b()\nc()\nd()\n"
    )
