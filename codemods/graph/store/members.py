"""Rewrites what is done with savers, writers, graphs, variables, optimizers and Keras objects."""

import ast

from codemods.engine import Module, layout
from codemods.graph.store.catalogue import (
    ITERATORS,
    KERAS_WEIGHTS,
    Role,
)
from codemods.graph.store.draft import Draft, operand
from codemods.graph.store.flow import library_base
from codemods.graph.store.heap import union
from codemods.graph.store.program import Program
from codemods.graph.store.syntax import argument, has_stars, names_spelled
from codemods.graph.store.values import SYMBOLIC, Instance, Kind, Refusal

_STORE_METHODS = ("as_default", "__enter__", "__exit__", "get_collection", "get_collection_ref")
_SAVER_METHODS = ("save", "restore", "last_checkpoints", "recover_last_checkpoints")


def rewrite_methods(program: Program, draft: Draft) -> None:
    """Methods of savers, writers, graphs, variables and Keras objects. This comes before the sessions go."""
    flow = program.flow
    for node in draft.module.nodes(ast.Attribute):
        owners, parent = flow.of(node.value), draft.module.parent(node)
        call = parent if isinstance(parent, ast.Call) and parent.func is node else None
        if node in draft.settled or draft.is_gone(node):
            continue
        if call and (node.attr == "get_updates" or Kind.SAVER in owners or Kind.WRITER in owners):
            _object_method(program, draft, call, node)
        elif call and node.attr in ITERATORS and Kind.TENSOR in owners:
            draft.replace(call, draft.store("iterator", call), "(", node.value, ITERATORS[node.attr], ")")
        elif Kind.GRAPH in owners and call and _is_loaded_tensor(program, call, node.attr):
            draft.replace(node, draft.store("loaded_tensor", node))
            draft.dropped.add(node.value)
            _drop_if_unused(draft, node.value)
        elif Kind.GRAPH in owners and node.attr not in _STORE_METHODS:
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


def rewrite_fed_phases(program: Program, draft: Draft) -> None:
    """`layer(x, training=is_training)`, where that is a tensor."""
    for call in draft.module.nodes(ast.Call):
        phases = union(program.flow.of(each.value) for each in call.keywords if each.arg == "training")
        kinds = (
            {library_base(v.of) if isinstance(v, Instance) else v for v in program.flow.of(call.func)}
            if phases
            else set()
        )
        if phases & SYMBOLIC and Kind.KERAS in kinds:
            draft.replace(call.func, draft.store("keras_by_phase", call), "(", call.func, ")")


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
        for each in (names_spelled(module, bindings[0].name) if bindings else ())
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
    if node.attr == "finalize" and isinstance(statement, ast.Expr):
        draft.deleted.add(statement)
        return
    if node.attr == "gradient_override_map":
        draft.replace(node, draft.store(node.attr, node))
    elif node.attr == "device":
        draft.replace(node, draft.module.name_for("tensorflow.device", node))
    else:
        raise Refusal(node, f"a graph's `{node.attr}` has no counterpart in a store")
    draft.dropped.add(node.value)
    _drop_if_unused(draft, node.value)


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


def adapt_optimizers(draft: Draft) -> None:
    """TF1's variables were updated by `_apply_dense`. A store's are resources, which need other methods."""
    module = draft.module
    for cls in module.nodes(ast.ClassDef):
        methods = {each.name: each for each in cls.body if isinstance(each, ast.FunctionDef)}
        if not any(
            base.startswith("tensorflow.") and base.endswith("Optimizer") for base in module.bases(cls)
        ):
            continue
        for kind in ("dense", "sparse"):
            method = methods.get(f"_apply_{kind}")
            if method is None or f"_resource_apply_{kind}" in methods:
                continue
            if any(getattr(each, "attr", "") == method.name for each in ast.walk(method)):
                raise Refusal(method, "this hands on to a method that only takes TF1's reference variables")
            indent, step = layout.indent_of(module, method), draft.step(method)
            slices = f"{module.name_for('tensorflow.IndexedSlices', cls)}(grad, indices, var.shape)"
            extra, gradient = ("", "grad") if kind == "dense" else (", indices", slices)
            head = f"def _resource{method.name}(self, grad, var{extra}):"
            draft.after[method] += [[], [f"{head}\n{indent}{step}return self.{method.name}({gradient}, var)"]]


def collect_keras_variables(program: Program, drafts: dict[Module, Draft]) -> None:
    """TF1 collected the weights of Keras layers wherever they were built, and some programs count on it."""
    minimizes = any(
        getattr(call.func, "attr", "") in ("minimize", "compute_gradients")
        and not argument(call, 2, "var_list")
        for _, call in program.nodes(ast.Call)
    )
    if not minimizes and not program.calls_with(
        Role.VARIABLES, Role.COLLECTION, Role.SAVER, Role.INITIALIZER
    ):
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
