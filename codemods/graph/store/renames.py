"""Swaps graph-only names for their stand-ins, and refuses those that have none."""

import ast
import functools
import re

from codemods.engine import Module
from codemods.graph.graph_only import is_graph_only
from codemods.graph.store.calls import is_plain_library
from codemods.graph.store.catalogue import (
    KERAS_HOST_METHODS,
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
_NEEDS_A_GRAPH = ("estimator", "contrib", "examples", "feature_column", "lookup", "K.eval")
_TENSOR_LIBRARIES = ("tensorflow_probability", "tfshim", "ray")
_ITERATORS = {"make_initializable_iterator": "", "make_one_shot_iterator": ", started=True"}
_PRIVATE_GRAPH_API = re.compile(
    r"python\.(layers|client\.session|summary|training\.(?!moving_averages|optimizer)"
    r"|ops\.(variable_scope|variables|rnn|array_ops\.placeholder)|framework\.ops\.\w*(collection|default_|Graph\b))"
)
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
        elif call and node.attr in _ITERATORS and Kind.TENSOR in owners:
            draft.replace(call, draft.store("iterator", call), "(", node.value, _ITERATORS[node.attr], ")")
        elif Kind.GRAPH in owners and call and _is_loaded_tensor(program, call, node.attr):
            draft.replace(node, draft.store("loaded_tensor", node))
            draft.dropped.add(node.value)
            _drop_if_unused(draft, node.value)
        elif Kind.GRAPH in owners and node.attr != "as_default":
            _graph_member(draft, node, call)
        elif Kind.VARIABLE in owners:
            _variable_member(program, draft, node, call)
        elif Kind.KERAS in owners and KERAS_WEIGHTS.fullmatch(node.attr) and isinstance(node.ctx, ast.Load):
            user = draft.module.parent(parent) if isinstance(parent, ast.keyword) else parent
            if getattr(getattr(user, "func", None), "attr", "") != "get_updates":
                draft.replace(node, draft.store("tf_variables", node), "(", node, ")")
        elif Kind.KERAS in owners and node.attr in ("updates", "get_updates_for", "get_gradients"):
            raise Refusal(node, f"Keras has `{node.attr}` only in graph mode")
    for module, call in program.calls_with(Role.WRITER):
        if module is draft.module:
            graphs = {
                *call.args[1:2],
                *(each.value for each in call.keywords if each.arg in ("graph", "graph_def")),
            }
            if len(call.args) > 2:
                raise Refusal(call, "give the arguments of this FileWriter by name")
            draft.drop_arguments(call, graphs.__contains__)
    for call in draft.module.nodes(ast.Call):
        if program.name(call) == "train.global_step" and (step := argument(call, 1, "global_step_tensor")):
            if program.flow.of(step) - {Kind.DATA} != {Kind.VARIABLE}:
                raise Refusal(call, "this step is not known to be a variable")
            draft.dropped.update(filter(None, [call.func, argument(call, 0, "sess")]))
            draft.replace(call, "int(", *operand(step), ".numpy())")
        elif program.name(call) == "saved_model.loader.load":
            if (
                not isinstance(draft.module.parent(call), ast.Expr)
                or len(call.args) + len(call.keywords) != 3
            ):
                raise Refusal(call, "the MetaGraphDef or the options of this SavedModel need a graph")
            draft.drop_arguments(call, {argument(call, 0, "sess")}.__contains__)


def _is_loaded_tensor(program: Program, call: ast.Call, method: str) -> bool:
    """A name that was written down beside a SavedModel is of its signature. One in the source may be any."""
    loads = any(
        program.name(each) == "saved_model.loader.load" and program.owner(each) is program.owner(call)
        for each in program.module_of(call).nodes(ast.Call)
    )
    return method == "get_tensor_by_name" and loads and all(isinstance(each, ast.Name) for each in call.args)


def _drop_if_unused(draft: Draft, name: ast.expr) -> None:
    """Remove `graph = tf.get_default_graph()` once nothing reads it."""
    module = draft.module
    bindings = module.bindings(name) if isinstance(name, ast.Name) else []
    reads = [
        each
        for each in module.nodes(ast.Name)
        if isinstance(each.ctx, ast.Load) and module.bindings(each) == bindings
    ]
    if (
        len(bindings) == 1
        and isinstance(module.parent(bindings[0].node), ast.Assign)
        and all(map(draft.is_gone, reads))
    ):
        draft.deleted.add(module.statement_of(bindings[0].node))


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
    params, loss = (
        argument(call, 0 if is_early else 1, "params"),
        argument(call, 2 if is_early else 0, "loss"),
    )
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
    elif node.attr in ("op", "initial_value") and not program.flow.of(node.value) & {
        Kind.TENSOR,
        Kind.EFFECT,
    }:
        raise Refusal(node, f"an eager variable has no `{node.attr}`")


def rename_symbols(program: Program, draft: Draft) -> None:
    module = draft.module
    for node, dotted in module.references:
        while (
            not _is_known(dotted) and isinstance(node, ast.Attribute) and _is_known(dotted.rpartition(".")[0])
        ):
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
        elif call and name.removeprefix("data.") in _ITERATORS and len(call.args) == 1:
            draft.replace(call, draft.store("iterator", call), "(", call.args[0], _ITERATORS[name[5:]], ")")
        elif call and name == "K.gradients":
            draft.replace(node, module.name_for("tensorflow.gradients", node))
        elif call and name == "group" and Kind.INITIALIZER in program.flow.deep(call):
            draft.replace(call, "[", *[piece for each in call.args for piece in (", ", each)][1:], "]")
        elif name in STORE_NAMES:
            draft.replace(node, draft.store(STORE_NAMES[name], node))
        elif isinstance(parent, ast.Assign) and _is_module_with_replacements(dotted):
            draft.deleted.add(parent)
        elif is_graph_only(dotted):
            raise Refusal(node, f"`{name}` is passed around instead of being called")


def needs_lifting(dotted: str) -> bool:
    """TF1's loss functions work eagerly as they are, so long as nothing reads their collection."""
    return is_graph_only(dotted) or (
        bool(replacement_of(dotted)) and not dotted.startswith("tensorflow.compat.v1.losses.")
    )


def rename_without_a_graph(drafts: dict[Module, Draft]) -> None:
    """With no run in sight, only what means the same in eager code can be changed."""
    is_eager = any("enable_eager_execution" in module.text for module in drafts)
    for module, draft in drafts.items():
        for node, dotted in module.references:
            new, parent = replacement_of(dotted), module.parent(node)
            call = parent if isinstance(parent, ast.Call) and parent.func is node else None
            is_object = is_eager and dotted.rpartition(".")[2][:1].isupper() and "Saver" not in dotted
            if (
                (
                    new
                    and needs_lifting(dotted)
                    and (is_object or new.kind == eager_names.PURE or ".mnist." in dotted)
                )
                or new
                and call
                and role_of(dotted) is Role.WRITER
                and len(call.args) + len(call.keywords) == 1
            ):
                _use_replacement(draft, node, call, new)
            elif isinstance(parent, ast.Assign) and _is_module_with_replacements(dotted):
                draft.deleted.add(parent)
            elif needs_lifting(dotted) and role_of(dotted) is not Role.SET_SESSION:
                raise Refusal(
                    node, "nothing in these paths runs this graph, so its users cannot be lifted with it"
                )


def check_symbols(modules: list[Module]) -> None:
    """Refuse a program that uses a part of TF1 for which the store has nothing."""
    has_iterator = any(name in module.text for module in modules for name in _ITERATORS)
    has_session = any("Session" in module.text for module in modules)
    for module in modules:
        for node, dotted in module.references:
            name = short_name(dotted) or ""
            if any(map(_is_known, (dotted, dotted.rpartition(".")[0]))) or _is_module_with_replacements(
                dotted
            ):
                continue
            if role_of(dotted) in _CALLED_ONLY or name in (
                "K.gradients",
                "train.global_step",
                *(f"data.{each}" for each in _ITERATORS),
            ):
                continue
            is_dataset = name.startswith("data.") and has_session and not has_iterator
            if (
                is_graph_only(dotted)
                or is_dataset
                or _PRIVATE_GRAPH_API.match(name)
                or any(f"{name}.".startswith(f"{each}.") for each in _NEEDS_A_GRAPH)
            ):
                raise Refusal(node, f"`{name}` works only in a graph, and the store has nothing in its place")


def _is_known(dotted: str) -> bool:
    return bool(replacement_of(dotted)) or short_name(dotted) in STORE_NAMES


@functools.cache
def _is_module_with_replacements(dotted: str) -> bool:
    return (
        any(legacy.startswith(f"{dotted}.") for legacy in eager_names.REPLACEMENTS)
        and dotted.count(".") > 1
        and not dotted.endswith(("v1", "train", "nn"))
    )


def _use_replacement(
    draft: Draft, node: ast.expr, call: ast.Call | None, new: eager_names.Replacement
) -> None:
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
    if (
        new.kind == eager_names.HOST
        or not package.startswith("tfshim")
        or (is_taken and name not in module.index.bindings)
    ):
        return module.name_for(new.name, at)
    return f"{module.name_for(package, at)}.{name}"


def _spec(draft: Draft, call: ast.Call, is_keras: bool) -> None:
    order = ("shape", "ndim", "dtype", "sparse", "name") if is_keras else ("dtype", "shape", "name")
    given = {
        name: value for index, name in enumerate(order) if not is_none(value := argument(call, index, name))
    }
    if has_stars(call) or "sparse" in given:
        raise Refusal(call, "this placeholder cannot be described by a tf.TensorSpec")
    shape: list[Piece] = (
        [given["shape"]]
        if "shape" in given
        else ["[None] * ", *operand(given["ndim"])]
        if "ndim" in given
        else ["None"]
    )  # type: ignore[list-item,arg-type]
    dtype = given.get("dtype") or draft.module.name_for("tensorflow.float32", call)
    arguments: list[list[Piece]] = [shape, [dtype], *([["name=", given["name"]]] if "name" in given else [])]  # type: ignore[list-item]
    head = [draft.module.name_for("tensorflow.TensorSpec", call)]
    draft.replace(call, draft.call(call, head, arguments, call.col_offset))


def _initializer(draft: Draft, call: ast.Call, name: str) -> None:
    listed = argument(call, 0, "var_list") or (
        draft.store("local_variables()", call) if "local" in name else ""
    )
    draft.replace(call, draft.store("Initializer", call), "(", listed, ")")


def check_tensor_uses(program: Program, draft: Draft) -> None:
    """Refuse what relied on tensors comparing by identity, and tensors that leave for code we cannot see."""
    flow, module = program.flow, draft.module
    by_value = {Kind.SPEC, Kind.TENSOR, Kind.EFFECT}
    for node in module.nodes(ast.Compare):
        left, right = flow.of(node.left), flow.of(node.comparators[0])
        if isinstance(node.ops[0], ast.Eq | ast.NotEq) and (left | right) & by_value:
            if len(node.ops) > 1 or not (
                left <= SYMBOLIC or right <= SYMBOLIC or is_none(node.comparators[0])
            ):
                raise Refusal(
                    node, "this may compare tensors, which TF1 did by identity and TF2 does by value"
                )
            word = " is " if isinstance(node.ops[0], ast.Eq) else " is not "
            if isinstance(node.comparators[0], ast.Constant) and not is_none(node.comparators[0]):
                raise Refusal(node, "this compares a tensor with a constant, which TF1 did by identity")
            draft.replace(node, *operand(node.left), word, *operand(node.comparators[0]))
        elif isinstance(node.ops[0], ast.In | ast.NotIn) and left & by_value and not draft.is_gone(node):
            raise Refusal(node, "this looks for a tensor in a container, which TF1 did by identity")
    for call in module.nodes(ast.Call):
        given = [*call.args, *(each.value for each in call.keywords)]
        for dotted in program.libraries(call) if not program.callees(call) and not program.role(call) else []:
            is_known = role_of(dotted) or is_plain_library(dotted) or dotted.startswith(_TENSOR_LIBRARIES)
            if not is_known and any(flow.of(each) & SYMBOLIC for each in given):
                raise Refusal(call, f"`{dotted}` is given a tensor, and may need a graph")
            if dotted in ("builtins.set", "builtins.frozenset") and any(
                flow.deep(each) & by_value for each in given
            ):
                raise Refusal(call, "a set of tensors needs them to be hashable, as they were in TF1")
        is_keras = program.role(call) is Role.KERAS_INPUT or (program.name(call) or "").endswith(
            ("Model", "Sequential")
        )
        if isinstance(call.func, ast.Attribute) and Kind.KERAS in flow.of(call.func.value):
            is_keras = (
                is_keras
                or call.func.attr.startswith("add")
                or bool(KERAS_HOST_METHODS.fullmatch(call.func.attr))
            )
        if is_keras and any(flow.deep(each) & by_value and Kind.DATA not in flow.of(each) for each in given):
            raise Refusal(call, "this Keras model is wired to tensors of the graph")
        if any(Kind.GRAPH in flow.of(each) and not draft.is_gone(each) for each in given):
            if not program.callees(call) and program.role(call) is not Role.SESSION:
                raise Refusal(call, "a graph is handed to code outside the project")


def collect_keras_variables(program: Program, drafts: dict[Module, Draft]) -> None:
    """TF1 collected the weights of Keras layers wherever they were built, and some programs count on it."""
    minimizes = any(
        getattr(call.func, "attr", "") in ("minimize", "compute_gradients")
        and not argument(call, 2, "var_list")
        for _, call in program.nodes(ast.Call)
    )
    if not minimizes and not program.calls_with(Role.VARIABLES, Role.COLLECTION, Role.SAVER):
        return
    layers = [
        module
        for module, call in program.calls_with(Role.KERAS)
        if ".optimizers." not in (program.name(call) or "")
    ]
    for module in dict.fromkeys(layers):
        imports = [each for each in module.tree.body if isinstance(each, ast.Import | ast.ImportFrom)]
        first_use = next(call for each, call in program.calls_with(Role.KERAS) if each is module)
        earlier = [each for each in imports if each.lineno < first_use.lineno]
        following = (
            module.tree.body[module.tree.body.index(earlier[-1]) + 1] if earlier else module.tree.body[0]
        )
        drafts[module].before[following].insert(
            0, [drafts[module].store("collect_all_variables()", following)]
        )
