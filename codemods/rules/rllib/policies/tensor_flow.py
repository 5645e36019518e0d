"""Which of the project's functions run in RLlib's traces, and which of their values are tensors."""

from __future__ import annotations

import ast
import enum
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from codemods.analysis.classes import lineage, methods_of
from codemods.analysis.memo import once_per_project_text
from codemods.analysis.refs import Ref
from codemods.analysis.syntax import text_of
from codemods.engine import Module, Project
from codemods.rules.rllib.models.classes import RUN_EACH_BATCH, models
from codemods.rules.rllib.policies.survey import policies
from codemods.rules.rllib.syntax import callee, inside, last_name, own_attribute, parameters, walk

Function = ast.FunctionDef | ast.Lambda


class Kind(enum.IntEnum):
    PLAIN = 0
    # A tensor, or a list or dict of them: asking whether it is empty is fine.
    NESTED = 1
    TENSOR = 2


_STATIC = {"shape", "dtype", "get_shape", "name", "keys", "ndim", "is_training", "count", "get_layer"}
_GIVES_PYTHON = re.compile(
    r"builtins\.(len|isinstance|hasattr|type|str|repr|range|print|callable|int|float|bool)|numpy\..*|math\..*"
    r"|tensorflow\.(.*\.)?(is_tensor|executing_eagerly\w*|TensorShape|dimension_value|get_static_value|int_shape"
    r"|\w*_scope|control_dependencies|\w*_initializer|[A-Z]\w+)"
)
_GIVES_SEVERAL = re.compile(
    r"\.(nest\.\w+|\w*split|unstack|moments|top_k|\w*rnn|gradients|clip_by_global_norm|while_loop)$"
)
_PLAIN_PARAMETERS = {
    *("self", "cls", "policy", "model", "dist_class", "optimizer", "num_outputs", "options", "config"),
    *("training", "is_training", "action_space", "model_config", "temperature"),
}
_TRACED_METHODS = (*RUN_EACH_BATCH, "metrics", "custom_stats", "call", "get_q_value_distributions")
_STEPS = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.For, ast.comprehension, ast.Return, ast.Call)


@dataclass
class Traced:
    """What the project runs under a trace."""

    functions: dict[Function, Module] = field(default_factory=dict)
    # Local variables by function, and attributes by name, whichever object has them.
    variables: dict[tuple[ast.AST, str], Kind] = field(
        default_factory=lambda: defaultdict(lambda: Kind.PLAIN)
    )
    attributes: dict[str, Kind] = field(default_factory=lambda: defaultdict(lambda: Kind.PLAIN))
    _methods: dict[str, list[Ref]] = field(default_factory=lambda: defaultdict(list))
    _called: dict[ast.Call, list[Ref]] = field(default_factory=dict)
    _slots: dict[ast.Name, tuple[ast.AST, str]] = field(default_factory=dict)
    _changed: bool = True

    def kind(self, module: Module, node: ast.AST | None) -> Kind:
        if isinstance(node, ast.Name):
            return self.variables[self._slot(module, node)]
        if isinstance(node, ast.Attribute):
            return Kind.PLAIN if node.attr in _STATIC or module.resolve(node) else self.attributes[node.attr]
        if isinstance(node, ast.Subscript):
            return (
                Kind.PLAIN
                if text_of(node.slice) in ("is_training", "infos")
                else self.kind(module, node.value)
            )
        if isinstance(node, ast.Call):
            return self._result(module, node)
        parts = [self.kind(module, each) for each in ast.iter_child_nodes(node)] if node else []
        most = max(parts, default=Kind.PLAIN)
        if isinstance(node, ast.Compare):
            is_python = isinstance(node.ops[0], ast.Is | ast.IsNot | ast.In | ast.NotIn) or any(
                isinstance(each, ast.List | ast.Tuple) or ast.unparse(each) == "None"
                for each in node.comparators
            )
            return Kind.TENSOR if most and not is_python else Kind.PLAIN
        if isinstance(node, ast.BinOp):
            return most if isinstance(node.op, ast.Add) or not most else Kind.TENSOR
        if isinstance(node, ast.IfExp):
            return max(parts[1:])
        if isinstance(node, ast.UnaryOp):
            return Kind.PLAIN if isinstance(node.op, ast.Not) else most
        return min(most, Kind.NESTED) if not isinstance(node, ast.JoinedStr | ast.Lambda) else Kind.PLAIN

    def _slot(self, module: Module, name: ast.Name) -> tuple[ast.AST, str]:
        """A variable's key. Each function is visited several times, so it is looked up once."""
        if name not in self._slots:
            bindings = module.bindings(name)
            self._slots[name] = bindings[0].scope if bindings else name, name.id
        return self._slots[name]

    def _result(self, module: Module, call: ast.Call) -> Kind:
        name, method = callee(module, call), last_name(call.func)
        if _GIVES_PYTHON.fullmatch(name) or method in (*_STATIC, "numpy", "as_list", "format"):
            return Kind.PLAIN
        if method == "get" and call.args and text_of(call.args[0]) == "is_training":
            return Kind.PLAIN
        if name.startswith("tensorflow."):
            return Kind.NESTED if _GIVES_SEVERAL.search(name) else Kind.TENSOR
        if called := self._callees(module, call):
            return max(self.variables[code.node, "return"] for code in called)
        given = [*call.args, *(each.value for each in call.keywords), getattr(call.func, "value", None)]
        is_models = method in ("value_function", "last_output")
        return Kind.NESTED if is_models or any(self.kind(module, each) for each in given) else Kind.PLAIN

    def _callees(self, module: Module, call: ast.Call) -> list[Ref]:
        if call not in self._called:
            self._called[call] = list(self._find_callees(module, call))
        return self._called[call]

    def _find_callees(self, module: Module, call: ast.Call) -> Iterator[Ref]:
        own = module.definition(call.func)
        if own and isinstance(own.node, Function):
            yield Ref(own.module, own.node)
        elif own and isinstance(own.node, ast.ClassDef):
            methods = methods_of(lineage(own.module, own.node))
            yield from (
                Ref(at, each) for at, each in methods if each.name in ("__init__", "call", "__call__")
            )
        elif own_attribute(call.func) and (cls := module.enclosing(call, ast.ClassDef)):
            methods = methods_of(lineage(module, cls))
            found = [Ref(at, each) for at, each in methods if each.name == own_attribute(call.func)]
            yield from found or self._methods[last_name(call.func)]
        elif isinstance(call.func, ast.Attribute) and last_name(call.func.value) in ("model", "policy"):
            yield from self._methods[call.func.attr]

    def _widen(self, table: dict[Any, Kind], key: object, kind: Kind) -> None:
        if kind > table[key]:
            table[key], self._changed = kind, True

    def _enter(self, code: Ref, kinds: dict[str, Kind] | None = None) -> None:
        if not isinstance(code.node, Function):
            return
        if code.node not in self.functions:
            self.functions[code.node], self._changed = code.module, True
        for name in parameters(code.node):
            default = Kind.PLAIN if name in _PLAIN_PARAMETERS else Kind.NESTED
            self._widen(
                self.variables, (code.node, name), default if kinds is None else kinds.get(name, Kind.PLAIN)
            )

    def _bind(self, module: Module, target: ast.AST, kind: Kind) -> None:
        if isinstance(target, ast.Name):
            self._widen(self.variables, self._slot(module, target), kind)
        elif isinstance(target, ast.Attribute):
            self._widen(self.attributes, target.attr, kind)
        elif isinstance(target, ast.Tuple | ast.List):
            for each in target.elts:
                self._bind(module, each, min(kind, Kind.NESTED))

    def _visit(self, module: Module, function: Function) -> None:
        for node in inside(function, *_STEPS):
            if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign):
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self._bind(module, target, self.kind(module, node.value))
            elif isinstance(node, ast.For | ast.comprehension) and isinstance(node.target, ast.Name):
                is_listed = isinstance(node.iter, ast.Name) and node.iter.id == "state"
                self._bind(module, node.target, Kind.NESTED if is_listed else Kind.PLAIN)
            elif isinstance(node, ast.Return):
                self._widen(self.variables, (module.scope_of(node), "return"), self.kind(module, node.value))
            elif isinstance(node, ast.Call):
                for code in self._callees(module, node):
                    self._enter(code, self._passed(module, node, code))

    def _passed(self, module: Module, call: ast.Call, code: Ref) -> dict[str, Kind]:
        assert isinstance(code.node, Function)
        names = parameters(code.node)
        is_bound = names[:1] in (["self"], ["cls"]) and not (last_name(call.func) == "__init__" and call.args)
        given = dict(zip(names[is_bound:], call.args, strict=False)) | {
            each.arg or "": each.value for each in call.keywords
        }
        return {name: self.kind(module, value) for name, value in given.items()}


@once_per_project_text
def traced_code(project: Project) -> Traced:
    traced, found = Traced(), policies(project)
    for module, method in [
        *methods_of(found.classes),
        *(each for m in models(project) for each in m.methods),
    ]:
        if method.name not in ("__init__", "forward"):
            traced._methods[method.name].append(Ref(module, method))
    for code in found.traced:
        traced._enter(code)
    for model in models(project):
        layers = methods_of(code for code in model.code if isinstance(code.node, ast.ClassDef))
        for module, method in layers:
            if method.name in _TRACED_METHODS:
                traced._enter(Ref(module, method))
    while traced._changed:
        traced._changed = False
        for function, module in list(traced.functions.items()):
            traced._visit(module, function)
    return traced


def traced_nodes(traced: Traced) -> Iterator[tuple[Module, ast.AST]]:
    """Every node that runs under a trace, once."""
    found = {node: module for function, module in traced.functions.items() for node in walk(function)}
    return ((module, node) for node, module in found.items())


@once_per_project_text
def run_by_rllib(project: Project) -> set[ast.AST]:
    """The functions whose TensorFlow ops RLlib runs or traces itself: they are part of no session's graph."""
    methods = (method for model in models(project) for _, method in model.methods)
    return {*traced_code(project).functions, *methods}


def is_guarded(module: Module, node: ast.AST) -> bool:
    """Whether the code runs only eagerly or only under PyTorch, or inside `tf.py_function` or AutoGraph."""
    for outer in module.ancestors(node):
        test = outer.test if isinstance(outer, ast.If | ast.IfExp) else node
        if test is not node and re.search(r"executing_eagerly|torch|hasattr\(.*numpy", ast.unparse(test)):
            return True
        if isinstance(outer, ast.Call) and last_name(outer.func) in (
            "py_function",
            "py_func",
            "numpy_function",
        ):
            return True
        if isinstance(outer, ast.FunctionDef) and any(
            "function" in ast.unparse(d) for d in outer.decorator_list
        ):
            return True
    return False
