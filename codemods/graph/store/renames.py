"""Swaps graph-only names for their stand-ins, and refuses those that have none."""

import ast

from codemods.engine import Module
from codemods.graph.graph_only import is_graph_only
from codemods.graph.store.calls import is_plain_library
from codemods.graph.store.catalogue import (
    KERAS_WEIGHTS,
    STORE_NAMES,
    Role,
    replacement_of,
    role_of,
    short_name,
)
from codemods.graph.store.draft import Draft, Piece, operand
from codemods.graph.store.program import Program
from codemods.graph.store.syntax import argument, has_stars, is_none
from codemods.graph.store.values import SYMBOLIC, Kind, Refusal
from tfshim.tables import eager_names

_CALLED_ONLY = (Role.PLACEHOLDER, Role.INITIALIZER, Role.SESSION, Role.DEFAULT_SESSION, Role.SET_SESSION)
_NEEDS_A_GRAPH = ("estimator", "data", "Dataset", "contrib", "examples", "feature_column", "lookup", "K.eval")
_TENSOR_LIBRARIES = ("tensorflow_probability", "tfshim", "ray")
_SAVER_METHODS = ("save", "restore", "last_checkpoints", "recover_last_checkpoints")


def rewrite_methods(program: Program, draft: Draft) -> None:
    """Methods of savers, writers, graphs, variables and Keras objects. This comes before the sessions go."""
    flow = program.flow
    for node in draft.module.nodes(ast.Attribute):
        owners, parent = flow.of(node.value), draft.module.parent(node)
        call = parent if isinstance(parent, ast.Call) and parent.func is node else None
        if draft.is_gone(node):
            continue
        if call and (node.attr == "get_updates" or Kind.SAVER in owners or Kind.WRITER in owners):
            _object_method(program, draft, call, node)
        elif Kind.GRAPH in owners and node.attr != "as_default":
            _graph_member(draft, node, call)
        elif Kind.VARIABLE in owners:
            _variable_member(program, draft, node, call)
        elif Kind.KERAS in owners and KERAS_WEIGHTS.fullmatch(node.attr) and isinstance(node.ctx, ast.Load):
            if getattr(getattr(parent, "func", None), "attr", "") != "get_updates":
                draft.replace(node, draft.store("tf_variables", node), "(", node, ")")
        elif Kind.KERAS in owners and node.attr in ("updates", "get_updates_for", "get_gradients"):
            raise Refusal(node, f"Keras has `{node.attr}` only in graph mode")
    for module, call in program.calls_with(Role.WRITER):
        if module is draft.module:
            graphs = {*call.args[1:2], *(each.value for each in call.keywords if each.arg in ("graph", "graph_def"))}
            if len(call.args) > 2:
                raise Refusal(call, "give the arguments of this FileWriter by name")
            draft.drop_arguments(call, graphs.__contains__)


def _object_method(program: Program, draft: Draft, call: ast.Call, method: ast.Attribute) -> None:
    owners, statement = program.flow.of(method.value), draft.module.parent(call)
    if method.attr == "get_updates":
        if not program.callees(call):
            _keras_updates(draft, call, method.value)
    elif Kind.SAVER in owners and method.attr not in _SAVER_METHODS:
        raise Refusal(call, f"a Saver's `{method.attr}` is about the graph")
    elif Kind.SAVER in owners and method.attr in ("save", "restore"):
        session = argument(call, 0, "sess")
        if has_stars(call):
            raise Refusal(call, "the arguments of this call cannot be read")
        draft.drop_arguments(call, lambda each: each is session)
    elif Kind.WRITER in owners and method.attr in ("add_graph", "add_meta_graph", "add_run_metadata"):
        if not isinstance(statement, ast.Expr):
            raise Refusal(call, "there is no graph to write")
        draft.deleted.add(statement)


def _keras_updates(draft: Draft, call: ast.Call, optimizer: ast.expr) -> None:
    """Keras 2.0 took (params, constraints, loss), and later versions (loss, params)."""
    is_early = len(call.args) + len(call.keywords) == 3
    params, loss = argument(call, 0 if is_early else 1, "params"), argument(call, 2 if is_early else 0, "loss")
    constraints = argument(call, 1, "constraints") if is_early else None
    if params is None or loss is None or (constraints and ast.unparse(constraints) not in ("[]", "{}")):
        raise Refusal(call, "these updates have constraints, or arguments that cannot be read")
    head = [draft.store("keras_updates", call)]
    draft.replace(call, draft.call(call, head, [[optimizer], [loss], [params]], call.col_offset))


def _graph_member(draft: Draft, node: ast.Attribute, call: ast.Call | None) -> None:
    statement = call and draft.module.parent(call)
    if node.attr != "finalize" or not isinstance(statement, ast.Expr):
        raise Refusal(node, f"a graph's `{node.attr}` has no counterpart in a store")
    draft.deleted.add(statement)


def _variable_member(program: Program, draft: Draft, node: ast.Attribute, call: ast.Call | None) -> None:
    parent = draft.module.parent(node)
    if node.attr == "initializer":
        draft.replace(node, draft.store("Initializer", node), "([", node.value, "])")
    elif node.attr == "load" and call and (value := argument(call, 0, "value")):
        draft.dropped.update(filter(None, [argument(call, 1, "session")]))
        draft.replace(call, draft.store("load", call), "(", node.value, ", ", value, ")")
    elif node.attr == "op" and isinstance(parent, ast.Attribute) and parent.attr == "name":
        draft.replace(parent, *operand(node.value), ".name[:-2]")
    elif node.attr in ("op", "initial_value") and not program.flow.of(node.value) & {Kind.TENSOR, Kind.EFFECT}:
        raise Refusal(node, f"an eager variable has no `{node.attr}`")


def rename_symbols(program: Program, draft: Draft) -> None:
    module = draft.module
    for node, dotted in module.references:
        while not _is_known(dotted) and isinstance(node, ast.Attribute) and _is_known(dotted.rpartition(".")[0]):
            node, dotted = node.value, dotted.rpartition(".")[0]  # type: ignore[assignment]
        name = short_name(dotted)
        if name is None or draft.is_gone(node) or not isinstance(node.ctx, ast.Load):
            continue
        parent = module.parent(node)
        call = parent if isinstance(parent, ast.Call) and parent.func is node else None
        role = role_of(dotted)
        if replacement := replacement_of(dotted):
            _use_replacement(draft, node, call, replacement)
        elif call and role is Role.PLACEHOLDER and name not in STORE_NAMES:
            _spec(draft, call, is_keras=name.startswith("K."))
        elif call and role is Role.INITIALIZER:
            _initializer(draft, call, name)
        elif call and name == "K.gradients":
            draft.replace(node, module.name_for("tensorflow.gradients", node))
        elif call and name == "group" and Kind.INITIALIZER in program.flow.deep(call):
            draft.replace(call, "[", *[piece for each in call.args for piece in (", ", each)][1:], "]")
        elif name in STORE_NAMES:
            draft.replace(node, draft.store(STORE_NAMES[name], node))
        elif isinstance(parent, ast.Assign) and _is_module_with_replacements(dotted):
            draft.deleted.add(parent)
        elif is_graph_only(dotted) or name.startswith(tuple(f"{each}." for each in _NEEDS_A_GRAPH)) or name in _NEEDS_A_GRAPH:
            raise Refusal(node, f"`{name}` works only in a graph, and the store has nothing in its place")


def _is_known(dotted: str) -> bool:
    return bool(replacement_of(dotted)) or short_name(dotted) in STORE_NAMES


def _is_module_with_replacements(dotted: str) -> bool:
    return any(legacy.startswith(f"{dotted}.") for legacy in eager_names.REPLACEMENTS) and dotted.count(".") > 1 and not dotted.endswith(("v1", "train", "nn"))


def _use_replacement(draft: Draft, node: ast.expr, call: ast.Call | None, new: eager_names.Replacement) -> None:
    for keyword, index in new.unsupported.items():
        value = argument(call, index, keyword) if call else None
        if value and not draft.is_gone(value) and not (isinstance(value, ast.Constant) and not value.value):
            raise Refusal(value, f"`{keyword}` is not supported without a graph")
    draft.replace(node, _spelled(draft.module, new, node))


def _spelled(module: Module, new: eager_names.Replacement, at: ast.AST) -> str:
    """`layers.dense`; but just `dense` where the file has another use for the name `layers`."""
    package, _, name = new.name.rpartition(".")
    last = package.rpartition(".")[2]
    is_taken = last in module.index.bindings and package not in map(module.resolve, module.nodes(ast.alias))
    if new.kind == eager_names.HOST or not package.startswith("tfshim") or (is_taken and name not in module.index.bindings):
        return module.name_for(new.name, at)
    return f"{module.name_for(package, at)}.{name}"


def _spec(draft: Draft, call: ast.Call, is_keras: bool) -> None:
    order = ("shape", "ndim", "dtype", "sparse", "name") if is_keras else ("dtype", "shape", "name")
    given = {name: value for index, name in enumerate(order) if not is_none(value := argument(call, index, name))}
    if has_stars(call) or "sparse" in given:
        raise Refusal(call, "this placeholder cannot be described by a tf.TensorSpec")
    shape: list[Piece] = [given["shape"]] if "shape" in given else ["[None] * ", *operand(given["ndim"])] if "ndim" in given else ["None"]  # type: ignore[list-item,arg-type]
    dtype = given.get("dtype") or draft.module.name_for("tensorflow.float32", call)
    arguments: list[list[Piece]] = [shape, [dtype], *([["name=", given["name"]]] if "name" in given else [])]  # type: ignore[list-item]
    head = [draft.module.name_for("tensorflow.TensorSpec", call)]
    draft.replace(call, draft.call(call, head, arguments, call.col_offset))


def _initializer(draft: Draft, call: ast.Call, name: str) -> None:
    listed = argument(call, 0, "var_list") or (draft.store("local_variables()", call) if "local" in name else "")
    draft.replace(call, draft.store("Initializer", call), "(", listed, ")")


def check_tensor_uses(program: Program, draft: Draft) -> None:
    """Refuse what relied on tensors comparing by identity, and tensors that leave for code we cannot see."""
    flow, module = program.flow, draft.module
    by_value = {Kind.SPEC, Kind.TENSOR, Kind.EFFECT}
    for node in module.nodes(ast.Compare):
        left, right = flow.of(node.left), flow.of(node.comparators[0])
        if isinstance(node.ops[0], ast.Eq | ast.NotEq) and (left | right) & by_value:
            if len(node.ops) > 1 or not (left <= SYMBOLIC or right <= SYMBOLIC or is_none(node.comparators[0])):
                raise Refusal(node, "this may compare tensors, which TF1 did by identity and TF2 does by value")
            word = " is " if isinstance(node.ops[0], ast.Eq) else " is not "
            if isinstance(node.comparators[0], ast.Constant) and not is_none(node.comparators[0]):
                raise Refusal(node, "this compares a tensor with a constant, which TF1 did by identity")
            draft.replace(node, *operand(node.left), word, *operand(node.comparators[0]))
        elif isinstance(node.ops[0], ast.In | ast.NotIn) and left & by_value and not draft.is_gone(node):
            raise Refusal(node, "this looks for a tensor in a container, which TF1 did by identity")
    for call in module.nodes(ast.Call):
        given = [*call.args, *(each.value for each in call.keywords)]
        for dotted in program.libraries(call):
            is_known = role_of(dotted) or is_plain_library(dotted) or dotted.startswith(_TENSOR_LIBRARIES)
            if not is_known and any(flow.of(each) & SYMBOLIC for each in given):
                raise Refusal(call, f"`{dotted}` is given a tensor, and may need a graph")
            if dotted in ("builtins.set", "builtins.frozenset") and any(flow.deep(each) & by_value for each in given):
                raise Refusal(call, "a set of tensors needs them to be hashable, as they were in TF1")
        if any(Kind.GRAPH in flow.of(each) and not draft.is_gone(each) for each in given):
            if not program.callees(call) and program.role(call) is not Role.SESSION:
                raise Refusal(call, "a graph is handed to code outside the project")
