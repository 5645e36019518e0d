"""Rewrites the calls that meant something else in a graph, wherever they stand, and refuses those that cannot be."""

import ast
from collections.abc import Iterator

from codemods.analysis.syntax import has_stars, is_unset
from codemods.lift.initializing import rewrite_variable
from codemods.lift.spelling import RUNTIME
from codemods.lift.staging import UPDATES
from codemods.lift.steps import Steps
from codemods.lift.store.catalogue import ITERATORS, Role
from codemods.lift.store.draft import Draft
from codemods.lift.store.syntax import argument, blocks_of, names_spelled, targets_of
from codemods.lift.store.values import Function, Kind, Refusal
from codemods.lift.syntax import argument_values, user_of

_SCHEDULES = ("_decay", "piecewise_constant", "_decay_restarts")
_LOOPS = ("while_loop", "scan", "map_fn", "foldl", "foldr", "nn.dynamic_rnn", "nn.bidirectional_dynamic_rnn")
_CONTROL_FLOW = ("cond", "case", "while_loop", "scan", "map_fn", "foldl", "foldr")
# Those that run their body for any input, so that it can make its variables at the first turn.
_ALWAYS_TURN = ("scan", "map_fn")
_GATHERS = ("gather", "nn.embedding_lookup")
_ASSIGNS = ("assign", "assign_add", "assign_sub")
_INSTEAD = {
    "hessians": "take the gradient of the gradient",
    "saved_model.simple_save": "save the object that has the traced functions with `tf.saved_model.save`",
    "saved_model.loader.load": "load it with `tf.saved_model.load`",
    "K.learning_phase": "call the layers with `training=`",
    "K.in_train_phase": "pass `training` as an argument",
    "data.Iterator.from_string_handle": "make a function for each iterator",
}


def refusals(steps: Steps) -> Iterator[Refusal]:
    """What has no eager meaning, by its looks alone."""
    program, staging, flow = steps.program, steps.staging, steps.flow
    for module, call in program.nodes(ast.Call):
        name = program.name(call) or ""
        method = getattr(call.func, "attr", "")
        if name in _INSTEAD:
            yield Refusal(call, f"`{name}` needs a graph: {_INSTEAD[name]}")
        elif flow.of(call) & {Kind.DATASET} and any(map(staging.is_in_graph, argument_values(call))):
            if any(Kind.SPEC in flow.deep(read) for read in staging.tensor_reads(call)):
                yield Refusal(call, "this dataset is made from a placeholder: make it from the arrays themselves")
        elif staging.method_of(call, Kind.ITERATOR) not in (None, "get_next", "make_initializer"):
            yield Refusal(call, f"an eager iterator has no `{method}`: make a function for each iterator")
        elif name.startswith("metrics.") or name.endswith((".optimize_loss", ".summarize_activation")):
            yield Refusal(call, f"`{name}` keeps its state in a graph: write out what it computes")
        elif method == "gradient_override_map":
            yield Refusal(call, "a tape knows no overrides: use `tf.custom_gradient`")
        elif call in flow.inline_placeholders:
            yield Refusal(call, "this placeholder is computed with, or from, on the spot: give each tensor a name")
        elif name in _CONTROL_FLOW:
            yield from _in_control_flow(steps, call, name)
        elif name == "get_collection_ref" and staging.collection_read_by(call):
            yield Refusal(call, "this collection of tensors is changed by hand: keep them in a list")
        elif "?" in (staging.collection_read_by(call), staging.collection_added_to_by(call)):
            yield Refusal(call, "this collection's name is only known at run time: keep its tensors in a list")
        elif staging.method_of(call, Kind.BUILDER) in ("apply", "average") and _is_an_average(steps, call):
            if any(map(staging.is_in_graph, call.args)):
                yield Refusal(call, "this keeps the average of a tensor: assign it to a variable of your own")
        for keyword in call.keywords:
            if keyword.arg == "partitioner" and not is_unset(keyword.value):
                yield Refusal(keyword.value, "eager variables are not partitioned: leave `partitioner` out")
            if keyword.arg == "activity_regularizer" and staging.collections_read and not is_unset(keyword.value):
                yield Refusal(keyword.value, "this penalty is collected from a tensor: add it to the loss yourself")
    for _, node in program.nodes(ast.Attribute):
        values = flow.of(node.value)
        is_graphs = node.attr == "op" or (node.attr == "name" and values & {Kind.TENSOR, Kind.EFFECT})
        if is_graphs and values & {Kind.TENSOR, Kind.EFFECT, Kind.SPEC} and Kind.VARIABLE not in values:
            yield Refusal(node, f"an eager tensor has no `{node.attr}`: write the name out")
        if node.attr in ("losses", "updates") and node in flow.operations:
            yield Refusal(node, f"a layer's `{node.attr}` are those of its latest call: collect them where it is called")
    yield from _sparse_gradients(steps)
    yield from _out_of_sight(steps)
    yield from _in_other_blocks(steps)


def _out_of_sight(steps: Steps) -> Iterator[Refusal]:
    """Tensors are gone from their variables and attributes, where Python could look them up by name."""
    program, flow = steps.program, steps.flow
    targets = [target for step in steps.moving for target in targets_of(step.statement)]
    attributes = {target.attr for target in targets if isinstance(target, ast.Attribute)}
    for module, call in program.nodes(ast.Call):
        builtin = (module.resolve(call.func) or "").removeprefix("builtins.")
        if builtin in ("globals", "locals", "vars") and isinstance(module.parent(call), ast.Subscript) and targets:
            yield Refusal(call, "a tensor may be looked up by its name here: keep such tensors in a dict")
        if builtin in ("getattr", "hasattr", "setattr") and len(call.args) > 1:
            is_tensor = any(map(steps.staging.is_per_step, (call, *call.args[2:])))
            if is_tensor or getattr(call.args[1], "value", None) in attributes:
                yield Refusal(call, f"`{builtin}` reaches a tensor by its name: use the attribute itself")
    for _, pick in program.nodes(ast.Subscript):
        is_listed_here = isinstance(pick.value, ast.List | ast.Tuple | ast.ListComp | ast.Call)
        if is_listed_here and Kind.EFFECT in flow.heap.items(flow.of(pick.value)) and not program.callees(pick.value):
            yield Refusal(pick, "one of several updates is picked here, and all would happen: make just that one")


def _in_other_blocks(steps: Steps) -> Iterator[Refusal]:
    """A step leaves the blocks around it, so those must not decide what it computes."""
    program, staging = steps.program, steps.staging
    for step in steps.moving:
        for outer in program.module_of(step.node).ancestors(step.statement):
            if isinstance(outer, ast.FunctionDef):
                break
            contexts = [item.context_expr for item in getattr(outer, "items", ())]
            suppresses = any("contextlib.suppress" in program.libraries(context) for context in contexts)
            if (suppresses or getattr(outer, "handlers", None)) and not staging.runs(outer):
                yield Refusal(step.node, "whether this is built depends on an error: build it in a function that returns it")
    moving = {step.node for step in steps.moving}
    for _, block in program.nodes(ast.With):
        if steps.sets_arguments(block) and not staging.is_in_helper(block):
            called = {callee for node in ast.walk(block) for callee in program.callees(node)}
            is_step = block in moving or moving.intersection(program.module_of(block).ancestors(block))
            if staging.runs(block) or (called & staging.building_functions and not is_step):
                yield Refusal(block, "this `arg_scope` stands around more than tensors: move it into the model's function")
    for step in steps.moving:
        if blocks_of(step.node) and staging.declares(step.node):
            yield Refusal(step.node, "this block both makes placeholders and computes: make the placeholders before it")


def _is_an_average(steps: Steps, call: ast.Call) -> bool:
    names = (steps.program.name(made) or "" for _, made in steps.program.calls_with(Role.BUILDER))
    return any(name.endswith("MovingAverage") for name in names)


def _bodies(steps: Steps, call: ast.Call) -> list[ast.AST]:
    """All that the functions which a call is given may run."""
    given = steps.flow.given(argument_values(call))
    return [node for value in given if isinstance(value, Function) for node in steps.staging.reached_by(value.node)]


def _in_control_flow(steps: Steps, call: ast.Call, name: str) -> Iterator[Refusal]:
    """Eager code runs a branch or a body as often as it needs to: that may be never."""
    for node in _bodies(steps, call) if name not in _ALWAYS_TURN else ():
        if steps.staging.makes_variables(node) and not steps.staging.kinds_of(node.func) & {Kind.KERAS, Kind.BUILDER}:  # type: ignore[attr-defined]
            yield Refusal(node, f"variables are made inside `{name}`: make them before it")
            return
        if isinstance(node, ast.Call) and (steps.staging.differentiates(node) or steps.staging.produced_by(node)):
            yield Refusal(node, f"gradients are taken or tensors collected inside `{name}`: do that outside it")
            return


def _sparse_gradients(steps: Steps) -> Iterator[Refusal]:
    """TF1 kept the gradient of an embedding sparse through a loop, which optimizers with slots notice."""
    program = steps.program
    optimizers = {program.name(call) or "" for _, call in program.calls_with(Role.BUILDER)}
    if not any(name.endswith("Optimizer") and "GradientDescent" not in name for name in optimizers):
        return
    for _, call in program.nodes(ast.Call):
        for node in _bodies(steps, call) if program.name(call) in _LOOPS else ():
            if isinstance(node, ast.Call) and program.name(node) in _GATHERS:
                if Kind.VARIABLE in steps.flow.deep(argument(node, 0, "params")):
                    yield Refusal(node, "a loop makes this variable's gradient dense: look the rows up before the loop")


def rewrite_iterators(steps: Steps, draft: Draft) -> None:
    """An iterator keeps its place in its dataset, whichever function takes the next element."""
    module, flow = draft.module, steps.flow
    for call in module.nodes(ast.Call):
        if Kind.ITERATOR in flow.of(call) and not steps.program.callees(call):
            name = (steps.program.name(call) or getattr(call.func, "attr", "")).rpartition(".")[2]
            iterator = module.name_for(f"{RUNTIME}.steps.Iterator", call)
            if name == "from_structure":
                draft.replace(call.func, iterator)
            elif name in ITERATORS:
                dataset = call.args[0] if steps.program.name(call) else call.func.value  # type: ignore[attr-defined]
                started = ", started=True" if name == "make_one_shot_iterator" else ""
                draft.replace(call, f"{iterator}.of(", dataset, started, ")")
            draft.dropped.update([call.func] if steps.program.name(call) else [])
    for node in module.nodes(ast.Attribute):
        if node.attr == "initializer" and Kind.ITERATOR in flow.of(node.value):
            draft.replace(node, node.value, ".start()")


def _keras_dtype(steps: Steps) -> ast.expr | None:
    """A Keras layer took the type of its first input. Gives that of the placeholders, if it is not the default."""
    program = steps.program
    given = [argument(call, 0, "dtype") for _, call in program.calls_with(Role.PLACEHOLDER) if program.name(call) == "placeholder"]
    names = {node: str(getattr(node, "value", None) if isinstance(node, ast.Constant) else getattr(node, "attr", "")) for node in given if node}
    unusual = [node for node, name in names.items() if name in ("float64", "double", "float16", "half")]
    if unusual and len({name for name in names.values() if name.startswith(("float", "double", "half"))}) > 1:
        raise Refusal(unusual[0], "a Keras layer no longer takes its type from its input: give each layer `dtype=`")
    return unusual[0] if unusual else None


def _is_seeded(steps: Steps, call: ast.Call) -> bool:
    """Whether a call draws an initial value under a seed of its own. Eagerly, equal seeds share one stream."""
    is_random = steps.staging.is_operation(call) and steps.staging.is_random(call) and not steps.program.callees(call)
    has_seed = any(keyword.arg == "seed" and not is_unset(keyword.value) for keyword in call.keywords)
    return is_random and has_seed and steps.is_an_initial_value(call)


def rewrite_calls(steps: Steps, draft: Draft, is_redrawn: bool) -> None:
    program, staging, module = steps.program, steps.staging, draft.module
    differentiates = any(staging.differentiates(call) for _, call in program.nodes(ast.Call))
    for call in module.nodes(ast.Call):
        name = program.name(call) or ""
        if draft.is_gone(call):
            continue
        if name == "Variable" and module.resolve(call.func) and not has_stars(call):
            rewrite_variable(steps, draft, call, is_redrawn)
        elif name.startswith("train.") and name.endswith(_SCHEDULES):
            draft.replace(call, module.name_for(f"{RUNTIME}.steps.scheduled", call), "(", call, ")")
        elif name == "get_collection" and staging.collection_read_by(call) == UPDATES:
            scope = argument(call, 1, "scope")
            draft.dropped.add(call.func)
            draft.replace(call, module.name_for(f"{RUNTIME}.steps.run_updates", call), "(", scope or "", ")")
        elif name.startswith("keras.layers.") and name.rpartition(".")[2][0].isupper() and "Input" not in name:
            has_dtype = has_stars(call) or any(keyword.arg == "dtype" for keyword in call.keywords)
            if not has_dtype and (dtype := _keras_dtype(steps)):
                given = [[node] for node in sorted([*call.args, *call.keywords], key=module.span)]
                draft.replace(call, draft.call(call, [call.func], [*given, [f'dtype="{_type_name(dtype)}"']], call.col_offset))
        elif name in _ALWAYS_TURN and any(map(staging.makes_variables, _bodies(steps, call))):
            body = argument(call, 0, "fn")
            if body:
                draft.replace(body, module.name_for(f"{RUNTIME}.steps.with_the_same_variables", call), "(", body, ")")
        elif _is_seeded(steps, call):
            draft.replace(call, module.name_for(f"{RUNTIME}.variables.afresh", call), "(lambda: ", call, ")")
        elif not name and _is_a_keras_index(steps, call):
            draft.replace(call, "int(", call, ")")
        elif name == "assert_variables_initialized":
            draft.replace(call, "None")
        elif staging.method_of(call, Kind.SPEC, Kind.TENSOR) == "get_shape":
            draft.replace(call, call.func.value, ".shape")  # type: ignore[attr-defined]
        elif differentiates and _is_an_assignment(steps, call) and _is_computed_with(steps, draft, call):
            draft.replace(call, module.name_for("tensorflow.stop_gradient", call), "(", call, ")")
        if staging.differentiates(call):
            draft.settled.add(call.func)


def _type_name(dtype: ast.expr) -> str:
    name = str(dtype.value) if isinstance(dtype, ast.Constant) else getattr(dtype, "attr", "")
    return {"double": "float64", "half": "float16"}.get(name, name)


def _is_a_keras_index(steps: Steps, call: ast.Call) -> bool:
    """Keras 3 takes no NumPy integer as an index."""
    if not {"numpy.argmax", "numpy.argmin"} & set(steps.program.libraries(call)) or len(argument_values(call)) > 1:
        return False
    module = steps.program.module_of(call)
    user = module.parent(call)
    user = module.parent(user) if isinstance(user, ast.Tuple) else user
    return isinstance(user, ast.Subscript) and Kind.KERAS_TENSOR in steps.flow.of(user.value)


def _is_an_assignment(steps: Steps, call: ast.Call) -> bool:
    return steps.program.name(call) in _ASSIGNS or steps.staging.method_of(call, Kind.VARIABLE) in _ASSIGNS


def _is_computed_with(steps: Steps, draft: Draft, node: ast.expr, depth: int = 0) -> bool:
    """Whether the value of an assignment goes into other tensors. TF1 gave no gradient through it."""
    module = draft.module
    user = user_of(module, node)
    if isinstance(user, ast.Assign) and depth < 2:
        targets = user.targets
        names = [read for target in targets if isinstance(target, ast.Name) for read in names_spelled(module, target.id)]
        attributes = {target.attr for target in targets if isinstance(target, ast.Attribute)}
        reads = [*names, *(read for read in module.nodes(ast.Attribute) if read.attr in attributes)]
        return any(isinstance(read.ctx, ast.Load) and _is_computed_with(steps, draft, read, depth + 1) for read in reads)
    if isinstance(user, ast.Call):
        is_listing = steps.program.name(user) in ("group", "control_dependencies", "add_to_collection")
        return steps.staging.is_operation(user) and not is_listing and user.func is not node
    return isinstance(user, ast.BinOp | ast.UnaryOp) and Kind.TENSOR in steps.flow.of(user)
