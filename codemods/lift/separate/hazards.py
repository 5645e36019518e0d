"""What has no eager meaning, or would get another, by its looks alone."""

import ast
from collections.abc import Iterator

from codemods.analysis.syntax import argument, is_unset, keyword, walk
from codemods.lift.nodes import argument_values, blocks_of, is_load, own_word, targets_of
from codemods.lift.refusal import Refusal
from codemods.lift.separate.steps import Steps
from codemods.lift.sessions.frequency import is_repeated
from codemods.lift.values.catalogue import Role
from codemods.lift.values.kinds import DATA, Function, Kind

_LOOPS = ("while_loop", "scan", "map_fn", "foldl", "foldr", "nn.dynamic_rnn", "nn.bidirectional_dynamic_rnn")
BRANCHING = ("cond", "case", "switch_case")
_CONTROL_FLOW = (*BRANCHING, "while_loop", "scan", "map_fn", "foldl", "foldr")
# Those that run their body for any input, so that it can make its variables at the first turn.
ALWAYS_TURN = ("scan", "map_fn")
_CHECKS = ("Assert", "check_numerics", "verify_tensor_all_finite")
_GATHERS = ("gather", "nn.embedding_lookup")
_INSTEAD = {
    "hessians": "take the gradient of the gradient",
    "K.learning_phase": "call the layers with `training=`",
    "K.in_train_phase": "pass `training` as an argument",
    "data.Iterator.from_string_handle": "make a function for each iterator",
}


def refusals(steps: Steps) -> Iterator[Refusal]:
    program, staging, flow = steps.program, steps.staging, steps.flow
    yield from _numbered_with_tf_layers(steps)
    for _, call in program.nodes(ast.Call):
        name = program.name(call) or ""
        method = getattr(call.func, "attr", "")
        if name in _INSTEAD:
            yield Refusal(call, f"`{name}` needs a graph: {_INSTEAD[name]}")
        elif flow.of(call) & {Kind.DATASET} and any(map(staging.is_in_graph, argument_values(call))):
            if any(Kind.SPEC in flow.deep(read) for read in staging.tensor_reads(call)):
                yield Refusal(
                    call, "this dataset is made from a placeholder: make it from the arrays themselves"
                )
        elif staging.method_of(call, Kind.ITERATOR) not in (None, "get_next", "make_initializer"):
            yield Refusal(call, f"an eager iterator has no `{method}`: make a function for each iterator")
        elif name.endswith((".optimize_loss", ".summarize_activation")):
            yield Refusal(call, f"`{name}` keeps its state in a graph: write out what it computes")
        elif kept := _kept_by_an_object(steps, call):
            yield Refusal(
                kept,
                f"this object is made once, and would keep `{ast.unparse(kept)}` from one step: "
                "pass a variable, and assign to that",
            )
        elif "make_one_shot_iterator" in (method, name.rpartition(".")[2]) and _outlives_a_session(
            steps, call
        ):
            yield Refusal(call, "each new session started this iterator again: make it beside its session")
        elif "assign" in (name, method) and getattr(keyword(call, "validate_shape"), "value", 1) is False:
            yield Refusal(
                call, "this may change a variable's shape: make it with `shape=tf.TensorShape(None)`"
            )
        elif method == "gradient_override_map":
            yield Refusal(call, "a tape knows no overrides: use `tf.custom_gradient`")
        elif call in flow.inline_placeholders:
            yield Refusal(
                call, "this placeholder is computed with, or from, on the spot: give each tensor a name"
            )
        elif name in _CONTROL_FLOW:
            yield from _in_control_flow(steps, call, name)
        elif name == "get_collection_ref" and staging.collection_read_by(call):
            yield Refusal(call, "this collection of tensors is changed by hand: keep them in a list")
        elif "?" in (staging.collection_read_by(call), staging.collection_added_to_by(call)):
            yield Refusal(
                call, "this collection's name is only known at run time: keep its tensors in a list"
            )
        elif (
            staging.method_of(call, Kind.BUILDER) in ("apply", "average")
            and _is_an_average(steps, call)
            and any(staging.is_in_graph(node) and not isinstance(node, ast.Dict) for node in call.args)
        ):
            yield Refusal(call, "this keeps the average of a tensor: assign it to a variable of your own")
        for given in call.keywords:
            if given.arg == "partitioner" and not is_unset(given.value):
                yield Refusal(given.value, "eager variables are not partitioned: leave `partitioner` out")
            if given.arg == "activity_regularizer" and staging.collections_read and not is_unset(given.value):
                yield Refusal(
                    given.value, "this penalty is collected from a tensor: add it to the loss yourself"
                )
    for _, node in program.nodes(ast.Attribute):
        values = flow.of(node.value)
        is_graphs = node.attr == "op" or (node.attr == "name" and values & {Kind.TENSOR, Kind.EFFECT})
        if is_graphs and values & {Kind.TENSOR, Kind.EFFECT, Kind.SPEC} and Kind.VARIABLE not in values:
            yield Refusal(node, f"an eager tensor has no `{node.attr}`: write the name out")
        if node.attr == "name" and values - {Kind.DATA} == {Kind.SPEC} and _is_in_a_step(steps, node):
            yield Refusal(
                node, "in a step this placeholder is a tensor, which has no `name`: read it beforehand"
            )
        if node.attr in ("losses", "updates") and node in flow.operations:
            yield Refusal(
                node, f"a layer's `{node.attr}` are those of its latest call: collect them where it is called"
            )
    yield from _sparse_gradients(steps)
    yield from _out_of_sight(steps)
    yield from _in_other_blocks(steps)
    yield from _guarded_updates(steps)
    yield from _stored_elsewhere(steps)
    yield from _state_of_keras_layers(steps)


def _kept_by_an_object(steps: Steps, call: ast.Call) -> ast.expr | None:
    """A tensor that a new optimizer or cell is given, and that no step can hand to it."""
    is_a_cell = steps.program.role(call) is Role.BUILDER and "Wrapper" in (steps.program.name(call) or "")
    if not steps.optimizers.makes_one(call) and (not is_a_cell or _is_in_a_step(steps, call)):
        return None
    handed = [steps.optimizers.rate_of(call), *steps.cell_inputs]
    given = (value for value in argument_values(call) if value not in handed)
    return next(filter(steps.staging.is_in_graph, given), None)


def _outlives_a_session(steps: Steps, iterator: ast.Call) -> bool:
    sites = [call for _, call in steps.program.calls_with(Role.SESSION)]
    are_several = len(sites) > 1 or any(is_repeated(steps.program, site) for site in sites)
    return are_several and not is_repeated(steps.program, iterator)


def _is_in_a_step(steps: Steps, node: ast.AST) -> bool:
    around = set(steps.program.module_of(node).ancestors(node))
    return steps.staging.is_in_helper(node) or any(step.node in around for step in steps.moving)


def _stored_elsewhere(steps: Steps) -> Iterator[Refusal]:
    """An object's functions are made from what its own methods assign, and are kept in new attributes."""
    program = steps.program
    read = {node.attr for _, node in program.nodes(ast.Attribute) if is_load(node)}
    for step in steps.moving:
        for target in targets_of(step.statement):
            is_foreign = isinstance(target, ast.Attribute) and not steps.definitions.place_of(target)
            if is_foreign and own_word(target) in read and steps.staging.is_per_step(target):
                yield Refusal(
                    target, "a tensor is stored on another object here: assign it in a method of that object"
                )
        cls = program.module_of(step.node).enclosing(step.node, ast.ClassDef)
        for statement in cls.body if cls else ():
            if any(own_word(target) == "__slots__" for target in targets_of(statement)):
                yield Refusal(
                    statement, "this object will keep its functions in new attributes: drop `__slots__`"
                )


def _state_of_keras_layers(steps: Steps) -> Iterator[Refusal]:
    """In a session a layer's averages and states moved only if its `updates` were run. Eagerly they do."""
    program, staging = steps.program, steps.staging
    calls = [call for _, call in program.nodes(ast.Call) if program.owner(call) not in staging.left_to_rllib]
    applied = [c for c in calls if Kind.KERAS in staging.kinds_of(c.func) and staging.is_per_step(c)]
    training = [call for call in applied if not _is_off(keyword(call, "training"))]
    is_frozen = any(own_word(node) == "trainable" for _, node in program.nodes(ast.keyword, ast.Attribute))
    for call in calls if applied else ():
        layer = next((name for name in program.libraries(call) if ".keras.layers." in f".{name}"), "")
        if layer.endswith(".BatchNormalization") and training and not is_frozen:
            yield Refusal(
                call,
                f"a session never moved this layer's averages, and line {training[0].lineno} would: "
                "use `tf.layers.batch_normalization` with its updates, or pass `trainable=False`",
            )
        elif layer and getattr(keyword(call, "stateful"), "value", False) is True:
            yield Refusal(
                call, "a session never carried this layer's state, and eager code would: feed `initial_state`"
            )


def _is_off(flag: ast.expr | None) -> bool:
    return flag is None or (isinstance(flag, ast.Constant) and not flag.value)


def _guarded_updates(steps: Steps) -> Iterator[Refusal]:
    """A traced function orders what touches one variable, but makes no update wait for a check.

    That shows only in a program that goes on after the check has failed.
    """
    program, staging = steps.program, steps.staging
    guarded = [
        block
        for _, block in program.nodes(ast.With)
        if any(steps.is_wait(item.context_expr) for item in block.items) and not staging.is_in_helper(block)
    ]
    updates = any(staging.has_effect(inner) for block in guarded for inner in block.body)
    if not updates or not any(staging.runs(attempt) for _, attempt in program.nodes(ast.Try)):
        return
    for _, call in program.nodes(ast.Call):
        name = (program.name(call) or "").rpartition(".")[2]
        if name in _CHECKS or name.startswith("assert_"):
            yield Refusal(
                call, "if this check fails, an update may not wait for it: run the check first, on its own"
            )


def _out_of_sight(steps: Steps) -> Iterator[Refusal]:
    """Tensors are gone from their variables and attributes, where Python could look them up by name."""
    program, flow = steps.program, steps.flow
    targets = [target for step in steps.moving for target in targets_of(step.statement)]
    attributes = {target.attr for target in targets if isinstance(target, ast.Attribute)}
    for module, call in program.nodes(ast.Call):
        builtin = (module.resolve(call.func) or "").removeprefix("builtins.")
        if (
            builtin in ("globals", "locals", "vars")
            and isinstance(module.parent(call), ast.Subscript)
            and targets
            and (not call.args or flow.of(call.args[0]) != DATA)
        ):
            yield Refusal(call, "a tensor may be looked up by its name here: keep such tensors in a dict")
        if builtin in ("getattr", "hasattr", "setattr") and len(call.args) > 1:
            is_tensor = any(map(steps.staging.is_per_step, (call, *call.args[2:])))
            if is_tensor or getattr(call.args[1], "value", None) in attributes:
                yield Refusal(call, f"`{builtin}` reaches a tensor by its name: use the attribute itself")
    for _, pick in program.nodes(ast.Subscript):
        is_listed_here = isinstance(pick.value, ast.List | ast.Tuple | ast.ListComp | ast.Call)
        if (
            is_listed_here
            and Kind.EFFECT in flow.items(flow.of(pick.value))
            and not program.callees(pick.value)
        ):
            yield Refusal(
                pick, "one of several updates is picked here, and all would happen: make just that one"
            )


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
                yield Refusal(
                    step.node,
                    "whether this is built depends on an error: build it in a function that returns it",
                )
    moving = {step.node for step in steps.moving}
    for _, block in program.nodes(ast.With):
        if steps.sets_arguments(block) and not staging.is_in_helper(block):
            called = {callee for node in walk(block) for callee in program.callees(node)}
            is_step = block in moving or moving.intersection(program.module_of(block).ancestors(block))
            if staging.runs(block) or (called & staging.building_functions and not is_step):
                yield Refusal(
                    block,
                    "this `arg_scope` stands around more than tensors: move it into the model's function",
                )
    for step in steps.moving:
        if blocks_of(step.node) and staging.declares(step.node):
            yield Refusal(
                step.node, "this block both makes placeholders and computes: make the placeholders before it"
            )


def _is_an_average(steps: Steps, call: ast.Call) -> bool:
    names = (steps.program.name(made) or "" for _, made in steps.program.calls_with(Role.BUILDER))
    return any(name.endswith("MovingAverage") for name in names)


def bodies_of(steps: Steps, call: ast.Call) -> list[ast.AST]:
    """All that the functions which a call is given may run."""
    given = steps.flow.given(argument_values(call))
    return [
        node
        for value in given
        if isinstance(value, Function)
        for node in steps.staging.reached_by(value.node)
    ]


def _numbered_with_tf_layers(steps: Steps) -> Iterator[Refusal]:
    """In a graph Keras and `tf.layers` drew on one stock of numbers, as in `dense_1`. Eagerly they do not."""
    program = steps.program
    names = {call: program.name(call) or "" for _, call in program.nodes(ast.Call)}
    unnamed = [call for call in names if not any(given.arg == "name" for given in call.keywords)]
    kinds = {
        names[call].removeprefix("layers.").replace("_", "").lower()
        for call in unnamed
        if names[call].startswith("layers.") and steps.staging.makes_variables(call)
    }
    reads_names = any(getattr(node, "attr", "") == "name" for _, node in program.nodes(ast.Attribute))
    for call in unnamed if reads_names or program.calls_with(Role.SAVER) else ():
        spelled = (dotted.partition("keras.layers.")[2].lower() for dotted in program.libraries(call))
        if kinds.intersection(spelled):
            yield Refusal(call, "TF1 numbered this layer along with those of `tf.layers`: give it a `name`")


def _in_control_flow(steps: Steps, call: ast.Call, name: str) -> Iterator[Refusal]:
    """Eager code runs a body as often as it needs to: that may be never."""
    for node in bodies_of(steps, call) if name not in ALWAYS_TURN else ():
        if not isinstance(node, ast.Call) or not steps.staging.makes_variables(node):
            continue
        is_by_scope = name == "cond" and steps.program.name(node) != "Variable"
        if not is_by_scope and not steps.staging.kinds_of(node.func) & {Kind.KERAS, Kind.BUILDER}:
            yield Refusal(node, f"variables are made inside `{name}`: make them before it")
            return
        if isinstance(node, ast.Call) and (
            steps.staging.differentiates(node) or steps.staging.produced_by(node)
        ):
            yield Refusal(
                node, f"gradients are taken or tensors collected inside `{name}`: do that outside it"
            )
            return


def _sparse_gradients(steps: Steps) -> Iterator[Refusal]:
    """TF1 kept the gradient of an embedding sparse through a loop, which optimizers with slots notice."""
    program = steps.program
    optimizers = {program.name(call) or "" for _, call in program.calls_with(Role.BUILDER)}
    if not any(name.endswith("Optimizer") and "GradientDescent" not in name for name in optimizers):
        return
    for _, call in program.nodes(ast.Call):
        for node in bodies_of(steps, call) if program.name(call) in _LOOPS else ():
            if (
                isinstance(node, ast.Call)
                and program.name(node) in _GATHERS
                and Kind.VARIABLE in steps.flow.deep(argument(node, 0, "params"))
            ):
                yield Refusal(
                    node, "a loop makes this variable's gradient dense: look the rows up before the loop"
                )
