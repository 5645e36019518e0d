"""Turns the `config` of a session into a call of `tfshim.eager.configure`, early enough to have an effect."""

import ast
from dataclasses import dataclass, field

from codemods.analysis.programs import is_main_guard
from codemods.analysis.syntax import walk
from codemods.analysis.tensorflow_uses import tf_callee, tf_name
from codemods.analysis.variables import is_private, only_value, reads, variable_of, writes
from codemods.engine import Edit, Module, edits
from tfshim.tables.tensorflow_names import row

TOO_LATE = (
    "stays in graph mode: eager TensorFlow takes these options only before its first tensor, "
    "which `{}` makes: open the session above that"
)
_CONFIGURE = "tfshim.eager.configure"
# The other options tune a graph's optimizers, or are how eager code runs anyway.
_CARRIED = {
    "device_count",
    "gpu_options.allow_growth",
    "gpu_options.per_process_gpu_memory_fraction",
    "gpu_options.visible_device_list",
    "inter_op_parallelism_threads",
    "intra_op_parallelism_threads",
    "log_device_placement",
}


@dataclass(frozen=True)
class Carried:
    edits: list[Edit]
    # Something that makes a tensor before the options can be applied.
    too_early: ast.Call | None = None


@dataclass
class _Options:
    """The fields of a `ConfigProto` by their dotted names, and the statements that only set them."""

    values: dict[str, ast.expr] = field(default_factory=dict)
    statements: list[ast.stmt] = field(default_factory=list)


def carry_over(module: Module, config: ast.expr) -> Carried:
    """The edits that apply `config`, an argument of a session. Dropping the argument is up to the caller."""
    statement, options = module.statement_of(config), _Options()
    if not _read(module, config, "", options):
        call = f"{module.name_for(_CONFIGURE, config)}({module.source(config)})"
        return Carried([edits.insert_before(statement, call)], _first_tensor(module, statement))
    changes = [edits.delete(setup) for setup in options.statements]
    values = {name: value for name, value in options.values.items() if name in _CARRIED}
    if not values:
        return Carried(changes)
    place = _earliest_place(module, statement, list(values.values()))
    call = f"{module.name_for(_CONFIGURE, place)}({_arguments(module, values)})"
    return Carried([*changes, edits.insert_before(place, call)], _first_tensor(module, place))


def _read(module: Module, node: ast.expr, prefix: str, options: _Options) -> bool:
    """Whether every field is plain to see, and nothing else uses the proto."""
    proto = only_value(module, node)
    if not isinstance(proto, ast.Call) or tf_callee(module, proto) not in ("ConfigProto", "GPUOptions"):
        return False
    for keyword in proto.keywords:
        if keyword.arg is None:
            return False
        if keyword.arg != "gpu_options":
            options.values[prefix + keyword.arg] = keyword.value
        elif not _read(module, keyword.value, "gpu_options.", options):
            return False
    if variable_of(module, node) is None:
        return True
    made = module.statement_of(writes(module, node)[0])
    if not is_private(module, node) or module.scope_of(made) is not module.scope_of(node):
        return False
    options.statements.append(made)
    for read in reads(module, node):
        statement = module.statement_of(read)
        if read is node:
            continue
        if not isinstance(statement, ast.Assign) or statement not in module.block_of(made):
            return False
        path = ast.unparse(statement.targets[0]).partition(ast.unparse(read) + ".")
        if path[0] or not isinstance(statement.targets[0], ast.Attribute):
            return False
        options.values[prefix + path[2]] = statement.value
        options.statements.append(statement)
    return True


def _arguments(module: Module, values: dict[str, ast.expr]) -> str:
    texts = {name.rpartition(".")[2]: module.source(value) for name, value in values.items()}
    return ", ".join(f"{name}={text}" for name, text in texts.items())


def _earliest_place(module: Module, statement: ast.stmt, values: list[ast.expr]) -> ast.stmt:
    """The first statement before which the values are the same, and which runs whenever `statement` does."""
    parts = [part for value in values for part in walk(value)]
    names = {part.id for part in parts if isinstance(part, ast.Name)}
    place = candidate = statement
    while True:
        block = module.block_of(candidate)
        for earlier in reversed(block[: block.index(candidate)]):
            if _is_import(earlier) or _may_change(module, earlier, names):
                return place
            if not isinstance(earlier, ast.FunctionDef | ast.ClassDef) and _has_call(earlier):
                place = earlier
        outer = module.parent(candidate)
        if isinstance(outer, ast.With) and not any(_may_change(module, item, names) for item in outer.items):
            place = candidate = outer
        elif isinstance(outer, ast.If) and is_main_guard(outer) and not module.project.importers[module]:
            candidate = outer
        elif isinstance(outer, ast.FunctionDef) and not names and not module.project.importers[module]:
            return _first_call_of_script(module) or place
        else:
            return place


def _first_call_of_script(module: Module) -> ast.stmt | None:
    runs = (top for top in module.tree.body if not isinstance(top, ast.FunctionDef | ast.ClassDef))
    last_import = max((top.lineno for top in module.tree.body if _is_import(top)), default=0)
    return next(
        (statement for statement in runs if statement.lineno > last_import and _has_call(statement)), None
    )


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)


def _has_call(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.Call) for node in walk(statement))


def _may_change(module: Module, code: ast.AST, names: set[str]) -> bool:
    """Whether code binds one of the names, sets a part of it, calls its methods, or defines a flag."""
    for node in walk(code) if names else []:
        if isinstance(node, ast.Call) and "DEFINE_" in (module.resolve(node.func) or ""):
            return True
        target = node.func if isinstance(node, ast.Call) else node
        changes = isinstance(node, ast.Call) or isinstance(getattr(node, "ctx", None), ast.Store)
        if changes and any(isinstance(part, ast.Name) and part.id in names for part in walk(target)):
            return True
    return False


def _first_tensor(module: Module, place: ast.stmt) -> ast.Call | None:
    """A call above `place`, in the same function, that starts TensorFlow's runtime once it is lifted."""
    scope = module.scope_of(place)
    for call in module.nodes(ast.Call):
        name = tf_name(module, call.func)
        is_above = call.lineno < place.lineno and module.scope_of(call) is scope
        if name and is_above and (row(name).role or "op") in ("op", "variable", "keras"):
            return call
    return None
