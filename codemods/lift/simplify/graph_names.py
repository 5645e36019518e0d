"""What a program reads off the names and operations of a graph, written so that it needs neither."""

import ast
import re
from collections.abc import Iterator, Mapping

from codemods.analysis.scopes import COMPREHENSIONS
from codemods.analysis.syntax import argument, assigned, is_stored, is_unset, keyword, text_of, walk
from codemods.engine import Module
from codemods.lift.draft import STORE, Draft
from codemods.lift.nodes import is_elif, last_word, position, unused_name
from codemods.lift.refusal import Refusal
from codemods.lift.separate.origins import is_path
from codemods.lift.values.catalogue import Role, replacement_of, short_name
from codemods.lift.values.kinds import Kind
from codemods.lift.values.program import Program, grouped

_SUMMARIES = ("summary.scalar", "summary.histogram", "summary.image", "summary.text")
# Functions whose result is an operation with just the name that they are given.
_ONE_OPERATION = re.compile(
    r"(math\.|nn\.)?(reduce_(sum|mean|max|min)|identity|add|add_n|subtract|multiply|matmul|square|squeeze|reshape"
    r"|concat|argmax|relu|tanh|sigmoid|l2_loss)"
)
_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow"}


def rewrite_placeholder_tests(program: Program, drafts: Mapping[Module, Draft]) -> None:
    """`len(x.op.inputs) == 0` and the tests for a tensor, where `x` may be a placeholder."""
    for module, call in program.nodes(ast.Call):
        _count_specs_as_tensors(program, drafts[module], call)
    tested: dict[ast.AST, str] = {}
    for module, test in program.nodes(ast.Compare):
        match test:
            case ast.Compare(
                ast.Call(ast.Name("len"), [ast.Attribute(ast.Attribute(value, "op"), "inputs")]),
                [ast.Eq()],
                [ast.Constant(0)],
            ) if program.flow.of(value) & {Kind.SPEC, Kind.TENSOR, Kind.EFFECT} == {Kind.SPEC}:
                pass
            case ast.Compare(ast.Call(ast.Name("type"), [value]), [ast.Is() | ast.Eq()], [tensor]) if (
                short_name(module.resolve(tensor)) == "Tensor"
                and program.flow.of(value) & {Kind.SPEC, Kind.TENSOR, Kind.EFFECT} == {Kind.SPEC}
            ):
                pass
            case _:
                continue
        # In a step a placeholder is a tensor, and elsewhere a spec.
        kinds = ", ".join(module.name_for(f"tensorflow.{name}", test) for name in ("Tensor", "TensorSpec"))
        both = module.parent(test)
        tested[test] = ast.dump(value)
        is_both = isinstance(both, ast.BoolOp) and {tested.get(part) for part in both.values} == {
            tested[test]
        }
        drafts[module].replace(both if is_both and both else test, "isinstance(", value, f", ({kinds}))")


def _count_specs_as_tensors(program: Program, draft: Draft, call: ast.Call) -> None:
    if not call.args or Kind.SPEC not in program.flow.of(call.args[0]):
        return
    module, value = draft.module, call.args[0]
    if program.name(call) == "is_tensor":
        if not is_path(value):
            raise Refusal(call, "this may ask whether a placeholder is a tensor: give the value a name first")
        spec = module.name_for("tensorflow.TensorSpec", call)
        draft.replace(call, f"({module.source(call)} or isinstance({module.source(value)}, {spec}))")
    elif "builtins.isinstance" in program.libraries(call) and len(call.args) == 2:
        for kind in call.args[1].elts if isinstance(call.args[1], ast.Tuple) else call.args[1:]:
            if short_name(module.resolve(kind)) == "Tensor":
                both = f"{module.source(kind)}, {module.name_for('tensorflow.TensorSpec', call)}"
                draft.replace(kind, f"({both})" if kind is call.args[1] else both)


def read_given_names(program: Program, drafts: Mapping[Module, Draft]) -> set[ast.AST]:
    """`loss.op.name`, after `loss = tf.reduce_sum(..., name="loss")`, is the name that the store reserves.

    Gives the operations whose names are reserved now.
    """
    holders: dict[ast.Call, str] = {}
    for module, read in program.nodes(ast.Attribute):
        is_of_the_op = isinstance(read.value, ast.Attribute) and read.value.attr == "op"
        tensor = read.value.value if isinstance(read.value, ast.Attribute) and is_of_the_op else read.value
        maker = (
            _maker_of(program, tensor)
            if read.attr == "name" and Kind.TENSOR in program.flow.of(tensor)
            else None
        )
        name = keyword(maker, "name") if maker else None
        if maker and name and text_of(name) and _ONE_OPERATION.fullmatch(program.name(maker) or ""):
            draft = drafts[module]
            if maker not in holders:
                holders[maker] = unused_name(
                    [f"{last_word(tensor)}_name"], module.index.bindings, holders.values()
                )
                reserve = f"{draft.imported(STORE)}.reserve_name({ast.unparse(name)})"
                draft.before[module.statement_of(maker)].append([f"{holders[maker]} = {reserve}"])
            draft.replace(read, holders[maker] if is_of_the_op else f'{holders[maker]} + ":0"')
    return set(holders)


def _maker_of(program: Program, tensor: ast.expr) -> ast.Call | None:
    """The call that gives a name or an attribute its value, if only one in the same function does."""
    scope, spelled = program.owner(tensor), ast.dump(tensor).replace("Load()", "")
    nodes = (node for node in walk(scope) if is_stored(node) and program.owner(node) is scope)
    stores = [
        node for node in nodes if ast.dump(node).replace("Load()", "").replace("Store()", "") == spelled
    ]
    value = assigned(program.module_of(tensor), stores[0]) if len(stores) == 1 else None
    return value if isinstance(value, ast.Call) and position(value) < position(tensor) else None


def reserve_tags(program: Program, drafts: Mapping[Module, Draft], reserved: set[ast.AST]) -> None:
    """Operations and summaries drew on one stock of names: after a tensor `loss`, the tag was `loss_1`.

    Eager operations take no name, so a statement takes it for each that could be in a summary's way.
    """
    tags = _tags(program)
    by_tag = grouped(tags, lambda pair: _key(pair[1]))
    for module, node in program.nodes(ast.Call, ast.BinOp) if tags else ():
        for name in () if node in reserved else _names_of(program, node):
            # A computed name may be like a tag if the same variable goes into it.
            parts = (
                part for part in walk(name) if isinstance(part, ast.Name | ast.Attribute | ast.Subscript)
            )
            alike = (call for part in (name, *parts) for call, _ in by_tag.get(_key(part), ()))
            if any(_may_share_a_scope(program, node, call) for call in alike):
                statement = module.statement_of(node)
                _check_it_is_made_once(module, node, statement)
                store = drafts[module].imported(STORE)
                drafts[module].before[statement].append([f"{store}.reserve_name({ast.unparse(name)})"])
                break


def numbers_a_tag(program: Program, scope: ast.expr) -> bool:
    """Whether a scope has the name of a summary, whose tag gets a number even if the scope is empty."""
    name = argument(scope, 0, "name") if isinstance(scope, ast.Call) else None
    return name is not None and any(_key(tag) == _key(name) for _, tag in _tags(program))


def _tags(program: Program) -> list[tuple[ast.Call, ast.expr]]:
    summaries = (call for _, call in program.nodes(ast.Call) if program.name(call) in _SUMMARIES)
    return [(call, tag) for call in summaries if (tag := argument(call, 0, "name"))]


def _names_of(program: Program, node: ast.AST) -> Iterator[ast.expr]:
    """The name that an operation is given, or else the ones that TensorFlow may have for it."""
    if isinstance(node, ast.BinOp) and node in program.flow.operations and type(node.op) in _OPERATORS:
        yield ast.Constant(_OPERATORS[type(node.op)])
    function = program.name(node)
    if not isinstance(node, ast.Call) or not function or any(map(replacement_of, program.libraries(node))):
        return
    if program.role(node) not in (Role.OPERATION, Role.EFFECT, Role.PLACEHOLDER) or function.startswith(
        "metrics."
    ):
        return
    given = argument(node, 2 if function == "placeholder" else len(node.args), "name")
    if given and not is_unset(given):
        yield given
    else:
        word = function.rpartition(".")[2].removeprefix("reduce_")
        yield ast.Constant(word if word in _NAMED_AS_SPELLED else word.replace("_", ""))


# These are made of several operations, in a scope that has the function's name.
_NAMED_AS_SPELLED = ("global_norm", "zero_fraction", "clip_by_value", "clip_by_norm", "clip_by_global_norm")


def _key(name: ast.expr) -> str:
    """Case does not tell names apart."""
    return (text_of(name) or "").lower() or ast.dump(name)


def _may_share_a_scope(program: Program, operation: ast.AST, summary: ast.Call) -> bool:
    """Not if one stands in a scope that the code of the other never runs in."""
    for inner, other in ((operation, summary), (summary, operation)):
        around = program.module_of(inner).ancestors(inner)
        blocks = (outer for outer in around if isinstance(outer, ast.With) and _opens_a_scope(program, outer))
        if (block := next(blocks, None)) and other not in program.run_by([block]):
            return False
    return True


def _opens_a_scope(program: Program, block: ast.With) -> bool:
    contexts = [item.context_expr for item in block.items if isinstance(item.context_expr, ast.Call)]
    return any(program.name(context) in ("name_scope", "variable_scope") for context in contexts)


def _check_it_is_made_once(module: Module, node: ast.AST, statement: ast.stmt) -> None:
    around = list(module.ancestors(node))
    skips = (*COMPREHENSIONS, ast.Lambda, ast.IfExp, ast.BoolOp)
    if any(isinstance(outer, skips) for outer in around[: around.index(statement)]) or is_elif(
        module, statement
    ):
        raise Refusal(
            node,
            "this operation has the name of a summary, whose tag TF1 therefore numbered: "
            "make it in a statement of its own, or give it another `name`",
        )
