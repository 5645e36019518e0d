"""Models that make their variables by name: `variable_scope`, `get_variable`, `tf.layers`, slim."""

import ast
from collections.abc import Iterator

from codemods.engine import Edit, Finding, Level, Mode, Module, Phase, Project, edits, project_rule
from codemods.graph.graph_only import is_graph_only
from codemods.rllib.models import plain_layers, registrations, update_ops
from codemods.rllib.models.classes import Code, Model, library_names, models, per_model, reach
from codemods.rllib.models.keras_objects import makes_weights
from codemods.rllib.models.old_model import is_part, state_fallbacks
from codemods.rllib.models.register_variables import drops_registration
from codemods.rllib.models.syntax import (
    RUNTIME,
    V1,
    argument,
    assigned,
    attribute_writes,
    call_of,
    callee,
    decorate,
    drop_item,
    inside,
    is_decorated,
    last_name,
    own_attribute,
    reads_of,
    value_of,
    walk,
)
from codemods.rllib.models.variable_names import (
    QUERIES,
    STORE,
    is_plain_loss,
    names_variables,
    needs_store,
    stand_in,
)
from codemods.rllib.policies.fed_tensors import inlined_nodes
from codemods.rllib.source import source_ray
from tfshim.tables.eager_names import REPLACEMENTS

Names = dict[ast.expr, tuple[Module, str]]
Found = Iterator[tuple[Module, Finding]]
SCOPED = f"{RUNTIME}.scopes.scoped"
_ROOT_SCOPE = f"{V1}.VariableScope"
_OLD_BUILDERS = (
    "_build_layers",
    "_build_layers_v2",
    "value_function",
    "_shared_value",
    "unused_value_function",
)


@project_rule(
    "RM130",
    Phase.MODELS,
    needles=("rllib",),
    mode=Mode.EAGER,
    example="""
import tensorflow as tf
from ray.rllib.models.tf.tf_modelv2 import TFModelV2

class Net(TFModelV2):
    def forward(self, input_dict, state, seq_lens):
        x = input_dict["obs"]
        with tf.variable_scope("net", reuse=tf.AUTO_REUSE):
            for width in (64, 64, self.num_outputs):
                x = tf.layers.dense(x, width)
        return x, state
""",
)
def scoped_model(project: Project) -> Found:
    """Makes a model's named variables once, where RLlib finds them.

    In eager mode `get_variable` and `tf.layers` make new variables on every call. Where the layers can be
    listed they become Keras layers in `__init__`. Otherwise the code keeps its loops and helpers, and runs
    under `@scoped` on tfshim's store. Anything else that needs a graph keeps the program in graph mode.
    """
    for model in models(project):
        names = _live_names(model)
        if refusals := list(_refusals(model, names)):
            yield from refusals
        elif plain := plain_layers.conversion(model, names):
            yield model.module, plain
        else:
            yield from _stand_ins(model, names)
            yield from _decorators(model, names)


def _live_names(model: Model) -> Names:
    gone, inlined = _dropped_nodes(model), inlined_nodes(model.module.project)
    return {node: named for node, named in model.names.items() if node not in gone and node not in inlined}


@per_model
def _dropped_nodes(model: Model) -> set[ast.AST]:
    """All that is in statements which other rules drop."""
    dropped = [*(update_ops.bookkeeping(model) or ())]
    recorded = [module.statement_of(call) for call, module in update_ops.own_updates(model).items()]
    dropped += [statement for _, _, branch in state_fallbacks(model) for statement in branch]
    if drops_registration(model):
        dropped += [statement for _, statement in registrations.statements_to_drop(model)]
    gone = {node for statement in (*dropped, *recorded) for node in walk(statement)}
    return gone - {node for call in update_ops.own_updates(model) for node in walk(call)}


def _refusals(model: Model, names: Names) -> Found:
    has_unnamed = any(makes_weights(module, call_of(module, node)) for node, (module, _) in names.items())
    for node, (module, name) in names.items():
        call, why = call_of(module, node), None
        is_query = name.rpartition(".")[2] in QUERIES and not _lists_tensors(call)
        if name.rpartition(".")[2] in ("get_session", "set_session"):
            continue  # the rule for sessions decides
        if is_graph_only(name) and not (stand_in(name) or _only_builds(model, module, call)):
            why = f"{module.source(node)} has no eager form inside an RLlib model"
        elif call and (keyword := _unsupported(name, call)):
            why = f"the eager form of {module.source(node)} does not take {keyword}"
        elif is_query and needs_store(name) and has_unnamed and not _is_registered(module, node):
            why = "this collection would miss the variables that the model makes with Keras or tf.Variable"
        elif name == f"{V1}.make_template" and _lists_template(model, module, call):
            why = "the eager form of a template does not list its variables"
        elif call and _is_never_reused(model, module, call, name):
            why = "outside a reused scope this made new variables on each call, so acting and learning differ"
        if why:
            yield module, Finding(node, why, level=Level.GRAPH)


def _names_in(codes: list[Code], names: Names) -> list[str]:
    return [name for node, (_, name) in library_names(codes).items() if node in names]


def _lists_tensors(call: ast.Call | None) -> bool:
    key = argument(call, 0, "key") if call and "collection" in last_name(call.func) else None
    return key is not None and "variables" not in ast.unparse(key).lower()


def _only_builds(model: Model, module: Module, call: ast.Call | None) -> bool:
    """A placeholder on which `__init__` runs the network once, so that its variables exist."""
    function = module.enclosing(call, ast.FunctionDef) if call else None
    if not call or callee(module, call) != f"{V1}.placeholder" or getattr(function, "name", "") != "__init__":
        return False
    holder = module.parent(call)
    target = holder.targets[0] if isinstance(holder, ast.Assign) else None
    uses: list[ast.expr] = list(reads_of(module, target)) if isinstance(target, ast.Name) else [call]
    is_argument = all(use in getattr(module.parent(use), "args", ()) for use in uses)
    is_kept = any(any(attribute_writes(module.statement_of(use))) for use in uses)
    return is_argument and not (is_kept or model.is_old) and argument(call, 1, "shape") is not None


def _lists_template(model: Model, module: Module, call: ast.Call | None) -> bool:
    statement = module.statement_of(call) if call else None
    name = own_attribute(statement.targets[0]) if isinstance(statement, ast.Assign) else None
    gone = _dropped_nodes(model)
    return any(
        isinstance(at.parent(use), ast.Attribute) and use not in gone
        for at, use in model.attributes(name or "")
    )


def _is_registered(module: Module, node: ast.AST) -> bool:
    return any(
        last_name(getattr(each, "func", None)) == "register_variables" for each in module.ancestors(node)
    )


def _unsupported(name: str, call: ast.Call) -> str | None:
    limits = REPLACEMENTS[name].unsupported if name in REPLACEMENTS else {"partitioner": 99}
    return next(
        (key for key, position in limits.items() if stand_in(name) and argument(call, position, key)), None
    )


def _is_never_reused(model: Model, module: Module, call: ast.Call, name: str) -> bool:
    """An unnamed layer directly in `forward`: TF1 numbered it anew each time that RLlib built the graph."""
    function = module.enclosing(call, ast.FunctionDef)
    return (
        name.startswith(f"{V1}.layers.")
        and needs_store(name)
        and not (model.is_old or model.is_constructed)
        and (module, function) in model.methods
        and getattr(function, "name", "") == "forward"
        and not any(keyword.arg in ("name", "reuse", None) for keyword in call.keywords)
        and module.enclosing(call, ast.With) is None
    )


def _stand_ins(model: Model, names: Names) -> Found:
    reads_losses = any(name.startswith(f"{V1}.losses.get_") for _, name in names.values())
    has_store = _has_store(model, names)
    gone = _dropped_nodes(model)
    for node, (module, name) in names.items():
        call, new = call_of(module, node), stand_in(name)
        if name == f"{V1}.variable_scope" and call and not has_store and _only_names(module, call):
            yield module, _around_keras_layers(module, call)
        elif name == _ROOT_SCOPE and call and has_store:
            yield module, _root_scope(model, module, call)
        elif _only_builds(model, module, call):
            zeros = edits.replace(node, module.name_for(f"{RUNTIME}.scopes.example_input", node))
            yield module, Finding(node, "zeros make the variables as well as a placeholder did", [zeros])
        elif new and (reads_losses or not is_plain_loss(name)):
            changes = [renamed(module, node, new), *_without_unread_name(module, call, gone)]
            yield module, Finding(node, f"{module.source(node)} needs a graph; {new} does not", changes)


def _without_unread_name(module: Module, call: ast.Call | None, gone: set[ast.AST]) -> Iterator[Edit]:
    """Drop an `as scope` that only the registration of the variables read."""
    target = getattr(module.parent(call), "optional_vars", None) if call else None
    if (
        call
        and isinstance(target, ast.Name)
        and (reads := reads_of(module, target))
        and gone.issuperset(reads)
    ):
        yield edits.replace_span(module.span(call)[1], module.span(target)[1], "")


def _has_store(model: Model, names: Names) -> bool:
    """Whether the model, or one with which it shares a helper that opens a scope, needs the store."""
    if model.is_old or update_ops.own_updates(model):
        return True
    scopes = {node: module for node, (module, name) in names.items() if name == f"{V1}.variable_scope"}
    if any(
        not (call := call_of(module, node)) or not _only_names(module, call)
        for node, module in scopes.items()
    ):
        return True
    others = [
        other for other in models(model.module.project) if other is not model and scopes.keys() & other.names
    ]
    own = any(needs_store(name) and name != f"{V1}.variable_scope" for _, name in names.values())
    return own or any(map(names_variables, others))


def renamed(module: Module, node: ast.expr, dotted: str) -> Edit:
    """Keep `slim.conv2d` and `layers.dense` reading as they did, where those names are to be had."""
    package, _, name = dotted.rpartition(".")
    home, _, short = package.rpartition(".")
    if home == "tfshim.eager" and (statement := _import_to_replace(module, node, package)):
        return edits.replace_statement(statement, f"from {home} import {short}")
    is_taken = short in module.index.bindings and not any(
        n == package for n in map(module.resolve, module.nodes(ast.alias))
    )
    if home != "tfshim.eager" or (is_taken and name not in module.index.bindings):
        return edits.replace(node, module.name_for(dotted, node))
    return edits.replace(node, f"{module.name_for(package, node)}.{name}")


def _import_to_replace(module: Module, node: ast.expr, package: str) -> ast.stmt | None:
    """The statement that binds `slim`, if `package` has all that the file takes from it."""
    owner = getattr(node, "value", None)
    if (
        not isinstance(owner, ast.Name)
        or owner.id != package.rpartition(".")[2]
        or len(module.bindings(owner)) != 1
    ):
        return None
    statement = module.statement_of(module.bindings(owner)[0].node)
    used = [module.parent(each) or each for each in module.nodes(ast.Name) if each.id == owner.id]
    in_models = {each for model in models(module.project) for each in model.names}
    uses = [each for each in used if each is not statement]
    is_whole = all(
        u in in_models and stand_in(module.resolve(u) or "") == f"{package}.{last_name(u)}" for u in uses
    )
    return statement if is_whole and len(getattr(statement, "names", [owner])) == 1 else None


def _only_names(module: Module, call: ast.Call) -> bool:
    item = module.parent(call)
    is_simple = len(call.args) == 1 and all(k.arg in ("reuse", "auxiliary_name_scope") for k in call.keywords)
    return isinstance(item, ast.withitem) and item.optional_vars is None and is_simple


def _around_keras_layers(module: Module, call: ast.Call) -> Finding:
    item, scope = module.parent(call), call.args[0]
    assert isinstance(item, ast.withitem)
    change: Edit = edits.replace(call, module.name_for("tensorflow.name_scope", call), "(", scope, ")")
    if callee(module, value_of(module, scope)) == _ROOT_SCOPE or argument(call, None, "auxiliary_name_scope"):
        change = drop_item(module, item)
    if argument(call, None, "reuse"):
        message = "reuse never applied to Keras layers: they were not shared, and still are not"
        return Finding(call, message, [change], Level.NOTE)
    return Finding(call, "this scope only gives Keras layers their names", [change])


def _root_scope(model: Model, module: Module, call: ast.Call) -> Finding:
    func = module.name_for(f"{RUNTIME}.scopes.root_scope", call)
    if source_ray(module) >= (1, 5):
        message = "each policy had its own graph, so this scope was not shared between them, and still is not"
        return Finding(call, message, [edits.edit_call(call, func=func)], Level.NOTE)
    message = "the policies of a worker share this scope's variables"
    if model.is_old or not registrations.registrations(model):
        message += "; as before, PPO does not train them and no checkpoint holds them"
    return Finding(
        call, message, [edits.edit_call(call, func=func, put={"across_policies": "True"})], Level.NOTE
    )


def _kept_scopes(model: Model) -> Iterator[str | None]:
    """The attributes that hold a variable scope, which lists the variables of the current store."""
    for code in model.lineage:
        for target in attribute_writes(code.node):
            value = assigned(code.module, target)
            bindings = code.module.bindings(value) if isinstance(value, ast.Name) else []
            items = [code.module.parent(each) for each in (target, *(binding.node for binding in bindings))]
            makers = [value, *(item.context_expr for item in items if isinstance(item, ast.withitem))]
            if any(callee(code.module, each).endswith("variable_scope") for each in makers):
                yield own_attribute(target)


def _decorators(model: Model, names: Names) -> Found:
    if (model.is_old and is_part(model)) or not _has_store(model, names):
        return

    updating = update_ops.own_updates(model)

    def needs(module: Module, node: ast.AST) -> bool:
        reached = reach([Code(module, node)], model.lineage)
        named = _names_in(reached, names)
        updates = any(call in updating for code in reached for call in inside(code.node, ast.Call))
        return updates or any(needs_store(name) or name.startswith(STORE) for name in named)

    # Cells, layers and helper objects that __init__ keeps make their variables when they are first called.
    late = {
        own_attribute(target)
        for module, method in model.methods
        for target in attribute_writes(method)
        if method.name == "__init__"
        and not callee(module, assigned(module, target)).endswith(".get_variable")
        and needs(module, module.statement_of(target))
    }
    late |= set(_kept_scopes(model))
    for module, method in model.methods:
        is_helper = method.name[:1] == "_" and method.name[:2] != "__" and any(model.attributes(method.name))
        is_static = any(
            last_name(each) in ("staticmethod", "classmethod", "property") for each in method.decorator_list
        )
        if is_helper or is_static or (model.is_old and method.name in _OLD_BUILDERS):
            continue
        used = (n for code in model.reached_from(method.name) for n in inside(code.node, ast.Attribute))
        is_done = is_decorated(module, method, SCOPED) or method.name == "update_ops"
        if not is_done and (needs(module, method) or any(own_attribute(node) in late for node in used)):
            change = decorate(module, method, module.name_for(SCOPED, method))
            yield (
                module,
                Finding(method, f"{method.name} makes its named variables once", [change], form="store"),
            )
