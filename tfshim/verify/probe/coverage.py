"""What a session program does, or would have gone on to do, that no recorded step shows."""

import ast
import re
from typing import Any, Dict, Iterable, List, Set

from tfshim.verify.probe.randomness import WRITES

_OPTIMIZES = re.compile(r"^(Resource)?(Sparse)?Apply")


def optimized(ops: Iterable[Any]) -> Set[Any]:
    """The ops of the variables that optimizers among `ops` update."""
    return {op.inputs[0].op for op in ops if _OPTIMIZES.match(op.type)}


def has_updates(graph: Any) -> bool:
    """Whether anything but an initializer or a Saver writes to a trainable variable."""
    variables = graph.get_collection("trainable_variables")
    targets, initializers = {v.op for v in variables}, {v.initializer for v in variables}
    writes = (op for op in graph.get_operations() if WRITES.match(op.type) and op not in initializers)
    return any(op.inputs[0].op in targets and not _restores(op.inputs[-1].op) for op in writes)


def _restores(op: Any) -> bool:
    return _restores(op.inputs[0].op) if op.type == "Identity" else op.type.startswith("Restore")


def save_calls(sources: Dict[str, str]) -> List[str]:
    """The places of calls that may write a checkpoint."""
    places = []
    for file, text in sources.items():
        try:
            nodes = list(ast.walk(ast.parse(text)))
        except (SyntaxError, ValueError):  # This Python cannot run the file either.
            continue
        # `np.save` and the like are functions of a module.
        imports = (node for node in nodes if isinstance(node, ast.Import))
        modules = {alias.asname or alias.name for node in imports for alias in node.names}
        for node in nodes:
            method = node.func if isinstance(node, ast.Call) else None
            is_save = isinstance(method, ast.Attribute) and method.attr in ("save", "save_weights")
            if is_save and getattr(getattr(method, "value", None), "id", None) not in modules:
                places.append("{}:{}".format(file, getattr(node, "lineno", 0)))
    return places
