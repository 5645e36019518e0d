import ast
from collections.abc import Iterator

from codemods.analysis.syntax import keyword, method_name, walk
from codemods.analysis.tensorflow_uses import NEEDLES, Use, uses
from codemods.analysis.variables import only_value
from codemods.engine import Finding, Level, Mode, Module, Phase, rule
from codemods.lift.unused_code import is_left_behind
from codemods.rules.tensorflow.finish.unused_imports import is_dead_alias
from codemods.rules.tensorflow.symbolic import is_symbolic
from tfshim.tables.tensorflow_names import why_graph_only

EXAMPLE = """\
import numpy as np
import tensorflow as tf

obs, advantage = tf.keras.Input((2,)), tf.keras.Input((1,))
model = tf.keras.Model([obs, advantage], tf.keras.layers.Dense(1, kernel_initializer="ones")(obs))
model.compile(optimizer="sgd", loss=lambda wanted, got: advantage * (wanted - got) ** 2)
model.train_on_batch([np.ones((1, 2)), np.array([[-3.0]])], np.zeros((1, 1)))
result = model.get_weights()
"""


@rule("TF303", Phase.FINISH, needles=NEEDLES, mode=Mode.EAGER, example=EXAMPLE)
def graph_left(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Keep a program in graph mode if anything is left in it that needs a graph.

    Some of these raise in eager mode. Others are worse: `get_variable` makes a new variable on each call,
    and collections stay empty.
    """
    reasons: dict[str, Use] = {}
    for use in uses(module):
        why = _why(module, use)
        if why and not (
            is_dead_alias(module, use) or _is_annotation(module, use) or is_left_behind(module, use.node)
        ):
            reasons.setdefault(why, use)
    for why, use in reasons.items():
        yield Finding(use.node, f"tf.{use.name} needs graph mode: {why}", level=Level.GRAPH)
    for call in module.nodes(ast.Call) if module.mentions(("compile",)) else []:
        if (
            method_name(call) == "compile"
            and (loss := keyword(call, "loss"))
            and _captures_inputs(module, loss)
        ):
            message = (
                "this loss reads the model's own inputs, which needs graph mode: use add_loss or train_step"
            )
            yield Finding(loss, message, level=Level.GRAPH)


def _why(module: Module, use: Use) -> str | None:
    if use.name in ("gradients", "hessians") and use.call and module.scope_of(use.node) is module.tree:
        return "outside a tf.function, eager code needs a GradientTape"
    return why_graph_only(use.dotted)


def _is_annotation(module: Module, use: Use) -> bool:
    chain = [use.node, *module.ancestors(use.node)]
    hints = (getattr(outer, field, None) for outer in chain for field in ("annotation", "returns"))
    return any(hint in chain for hint in hints)


def _captures_inputs(module: Module, loss: ast.expr) -> bool:
    """Whether a Keras loss is a closure over symbolic tensors."""
    parts = list(walk(only_value(module, loss) or loss))
    for name in [part for part in parts if isinstance(part, ast.Name)]:
        definition = module.definition(name)
        if definition and definition.module is module and isinstance(definition.node, ast.FunctionDef):
            parts += [node for node in walk(definition.node) if _is_free_in(module, node, definition.node)]
    return any(isinstance(part, ast.Name | ast.Attribute) and is_symbolic(module, part) for part in parts)


def _is_free_in(module: Module, node: ast.AST, function: ast.FunctionDef) -> bool:
    return isinstance(node, ast.Name) and all(
        binding.scope is not function for binding in module.bindings(node)
    )
