import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from codemods.analysis.tensorflow_uses import called_name, uses
from codemods.analysis.variables import is_private, only_value, reads, variable_of, writes
from codemods.edit.edits import Piece
from codemods.engine import Finding, Level, Mode, Module, Phase, edits, rule
from codemods.rules.tensorflow.arguments import bind, method_name

_SET_SESSION = "keras.backend.set_session"
_INITIALIZERS = {"global_variables_initializer", "initialize_all_variables", "local_variables_initializer"}
# The environment takes these at any time, where `tf.config` raises once TensorFlow has started.
_THREADS = {
    "intra_op_parallelism_threads": "TF_NUM_INTRAOP_THREADS",
    "inter_op_parallelism_threads": "TF_NUM_INTEROP_THREADS",
}
_EAGER_ANYWAY = {"allow_soft_placement"}

EXAMPLE = """\
import tensorflow as tf

config = tf.ConfigProto(intra_op_parallelism_threads=1)
config.gpu_options.allow_growth = True
tf.keras.backend.set_session(tf.Session(config=config))
result = tf.keras.layers.Activation("relu")(tf.constant([[-1.0, 2.0]]))
"""


@dataclass
class _Setup:
    """The statements that only set up Keras's session, and the options that they give it."""

    statements: list[ast.stmt]
    options: dict[str, ast.expr] = field(default_factory=dict)


# Before the lifters, to which this session would look like one that runs a graph.
@rule("KR107", Phase.MODELS, needles=("set_session",), mode=Mode.EAGER, example=EXAMPLE)
def session_setup(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Remove `K.set_session`, with its session and `ConfigProto`, if the session runs nothing else.

    Memory growth and the numbers of threads become environment variables. Any other option gets a note.
    """
    removed: set[ast.stmt] = set()
    for use in uses(module):
        statement = module.parent(use.call) if use.call else None
        if use.name != _SET_SESSION or not isinstance(statement, ast.Expr) or statement in removed:
            continue
        setup, given = _Setup([statement]), bind(use.call, ["session"])
        if given and _take_session(module, given["session"].value, setup):
            removed.update(setup.statements)
            settings = _settings(module, setup.options, statement)
            changes = [
                edits.delete(each) for each in setup.statements if each is not statement or not settings
            ]
            changes += [edits.replace_statement(statement, *settings[:-1])] if settings else []
            yield Finding(use.node, "eager Keras needs no session", changes)
            for name in sorted(setup.options.keys() - {"allow_growth", *_THREADS, *_EAGER_ANYWAY}):
                yield Finding(use.node, f"the session's {name} is dropped: see tf.config", level=Level.NOTE)


def _take_session(module: Module, node: ast.expr, setup: _Setup) -> bool:
    session = only_value(module, node)
    if not isinstance(session, ast.Call) or called_name(module, session) not in (
        "Session",
        "InteractiveSession",
    ):
        return False
    others = _other_statements(module, node, setup)
    if others is None or not all(_only_initializes(module, each) for each in others):
        return False
    setup.statements += others
    given = [
        each
        for each in session.keywords
        if each.arg != "graph" or called_name(module, each.value) != "get_default_graph"
    ]
    return not session.args and all(
        each.arg == "config" and _take_options(module, each.value, setup) for each in given
    )


def _take_options(module: Module, node: ast.expr, setup: _Setup) -> bool:
    proto, others = only_value(module, node), _other_statements(module, node, setup)
    if not isinstance(proto, ast.Call) or called_name(module, proto) not in ("ConfigProto", "GPUOptions"):
        return False
    for statement in others or []:
        match statement:
            case ast.Assign(targets=[ast.Attribute(attr=name)], value=ast.Constant() as value):
                setup.options[name] = value
                setup.statements.append(statement)
            case _:
                return False
    setup.options |= {
        each.arg: each.value for each in proto.keywords if each.arg and each.arg != "gpu_options"
    }
    nested = [each.value for each in proto.keywords if each.arg == "gpu_options"]
    return others is not None and all(_take_options(module, each, setup) for each in nested)


def _other_statements(module: Module, node: ast.expr, setup: _Setup) -> list[ast.stmt] | None:
    """The other statements that read a variable. Its assignment joins the setup."""
    if variable_of(module, node) is None:
        return []
    if not is_private(module, node):
        return None
    setup.statements += [module.statement_of(each) for each in writes(module, node)]
    return [module.statement_of(each) for each in reads(module, node) if each is not node]


def _only_initializes(module: Module, statement: ast.stmt) -> bool:
    call = statement.value if isinstance(statement, ast.Expr) else None
    if not isinstance(call, ast.Call):
        return False
    if called_name(module, call) == _SET_SESSION:
        return True
    return method_name(call) in ("run", "close") and all(
        called_name(module, each) in _INITIALIZERS for each in call.args
    )


def _settings(module: Module, options: dict[str, ast.expr], at: ast.stmt) -> list[Piece]:
    """The statements that stand in for the options, each followed by a line break."""
    pieces: list[Piece] = []
    for name, value in options.items():
        if name in _THREADS:
            pieces += [f'{module.name_for("os.environ", at)}["{_THREADS[name]}"] = str(', value, ")", "\n"]
        elif name == "allow_growth" and getattr(value, "value", True):
            pieces += [f'{module.name_for("os.environ", at)}["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"', "\n"]
    return pieces
