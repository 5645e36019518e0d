"""Where a file uses TensorFlow, however that was imported, and how to spell a name there."""

import ast
import functools
from dataclasses import dataclass
from typing import cast

from codemods.analysis import names
from codemods.analysis.memo import once_per_run, once_per_text
from codemods.analysis.project import GIVES_TENSORFLOW
from codemods.engine import Edit, Module, Project, edits
from codemods.rules.tensorflow import api
from codemods.rules.tensorflow.graph_only import is_graph_only

__all__ = ["NEEDLES", "Use", "is_graph_only", "respell", "spell", "tf_name", "uses"]

ROOT = "tensorflow"
ROOT_V1 = "tensorflow.compat.v1"
NEEDLES = ("tensorflow", "tf", "keras", "import *")
_PREFIXES = (f"{ROOT_V1}.", "tensorflow.compat.v2.", "tensorflow.")
_PRIVATE_KERAS = ("python.keras", "contrib.keras.api.keras", "contrib.keras.python.keras", "contrib.keras")


@dataclass(frozen=True)
class Use:
    """An expression that names something of TensorFlow or Keras."""

    node: ast.Name | ast.Attribute
    # As it resolves: "tensorflow.compat.v1.train.AdamOptimizer".
    dotted: str
    # Without the package and version: "train.AdamOptimizer". Every Keras is "keras".
    name: str
    # The call of it, if it is called.
    call: ast.Call | None

    @property
    def is_v1(self) -> bool:
        return self.dotted.startswith(f"{ROOT_V1}.")

    @property
    def is_v2(self) -> bool:
        return self.dotted.startswith("tensorflow.compat.v2.")

    @property
    def is_keras(self) -> bool:
        return self.name.partition(".")[0] == "keras"


@functools.cache
def short_name(dotted: str | None) -> str | None:
    if dotted is None or dotted.partition(".")[0] == "keras":
        return dotted
    if dotted in (ROOT_V1, "tensorflow.compat.v2"):
        return None
    name = next((dotted.removeprefix(each) for each in _PREFIXES if dotted.startswith(each)), None)
    for private in _PRIVATE_KERAS:
        if name and api.is_under(name, {private}):
            return "keras" + name.removeprefix(private)
    return name


def tf_name(module: Module, node: ast.AST) -> str | None:
    """What an expression names in TensorFlow, in whichever version: "train.AdamOptimizer"."""
    return short_name(resolve(module, node))


def resolve(module: Module, node: ast.AST) -> str | None:
    """`module.resolve`, which with the tables can also tell which of several star imports gives a name."""
    dotted = module.resolve(node)
    if dotted or len(module.star_imports) < 2 or not isinstance(node, ast.Name) or module.bindings(node):
        return dotted
    for statement in reversed(module.star_imports):
        package = short_name(statement.module) or ""
        if package and node.id in api.members(".".join(package.split(".")[:2])):
            return f"{statement.module}.{node.id}"
    return None


def called_name(module: Module, node: ast.AST | None) -> str:
    """The TensorFlow name that an expression is a call of, or ""."""
    return (tf_name(module, node.func) or "") if isinstance(node, ast.Call) else ""


@once_per_text
def uses(module: Module) -> list[Use]:
    if not module.mentions((*GIVES_TENSORFLOW, "tf.")) and module not in _loading_tensorflow(module.project):
        return []
    found = []
    unbound = (
        [name for name in module.nodes(ast.Name) if not module.resolve(name)] if module.star_imports else []
    )
    starred = [(name, dotted) for name in unbound if (dotted := resolve(module, name))]
    for node, dotted in [*module.references, *starred]:
        name = short_name(dotted)
        if name is None or not isinstance(node.ctx, ast.Load):
            continue
        symbol = api.symbol(name)
        while name != symbol and isinstance(node, ast.Attribute):
            node = cast(ast.Attribute, node.value)
            dotted, name = dotted.rpartition(".")[0], name.rpartition(".")[0]
        if name == symbol:  # else it is reached through a variable, whose value is a use of its own
            parent = module.parent(node)
            call = parent if isinstance(parent, ast.Call) and parent.func is node else None
            found.append(Use(node, dotted, name, call))
    return found


@once_per_run
def _loading_tensorflow(project: Project) -> set[Module]:
    return set(project.loading(*(each for each in project.imports if each.mentions(GIVES_TENSORFLOW))))


def head(node: ast.AST) -> ast.Name:
    """The name that a dotted expression starts with."""
    return head(node.value) if isinstance(node, ast.Attribute) else cast(ast.Name, node)


def is_root(module: Module, node: ast.AST) -> bool:
    """Whether a name is the root package, or will be once TF102 has bound it to that."""
    return isinstance(node, ast.Name) and module.resolve(node) in (
        (ROOT, ROOT_V1) if node.id == "tf" else (ROOT,)
    )


def is_through_variable(module: Module, use: Use) -> bool:
    """Whether the use starts at an assigned name, like `nn` after `nn = tf.nn`."""
    start = head(use.node)
    assigned = any(isinstance(binding.node, ast.Name) for binding in module.bindings(start))
    return assigned and module.resolve(start) not in (ROOT, ROOT_V1)


def spell(module: Module, name: str, at: ast.AST) -> str:
    """How to write `tensorflow.<name>` at a node."""
    start = head(at)
    if module.resolve(start) == ROOT and isinstance(start, ast.Name):
        return f"{start.id}.{name}"
    # A `tf` that is compat.v1 is about to become the root. If it cannot, it still serves for what it has.
    is_tf = is_root(module, start) or any(
        names.of_binding(module, binding) == ROOT_V1 for binding in module.index.lookup("tf", at)
    )
    if is_tf and (name.startswith(("compat.", "keras.")) or api.exists(api.V1 + name)):
        return f"tf.{name}"
    # Through the root, since an import of a part may be the very thing that the target lacks.
    return f"{module.name_for(ROOT, at)}.{name}"


def respell(module: Module, use: Use, name: str) -> Edit:
    """Make a use name `tensorflow.<name>`."""
    return edits.replace(use.node, spell(module, name, use.node))
