"""Separates code by time: what runs once while the program builds, and what runs at every step."""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from codemods.analysis.scopes import COMPREHENSIONS, FUNCTIONS
from codemods.analysis.syntax import argument, children, has_stars, is_super, walk
from codemods.lift.nodes import argument_values, is_inside, parameters, targets_of, walk_scope
from codemods.lift.separate.purity import PURE_METHODS, is_pure
from codemods.lift.sessions.roles import run_by_rllib
from codemods.lift.values.catalogue import Role, replacement_of, short_name
from codemods.lift.values.kinds import (
    Class,
    Function,
    Instance,
    Kind,
    Library,
    Value,
    Values,
    boxes,
    library_base,
    lineage,
)
from codemods.lift.values.program import Program
from codemods.lift.values.rearranging import only_rearranges
from tfshim.tables import eager_names

PER_STEP: Values = frozenset([Kind.TENSOR, Kind.EFFECT])

UPDATES, LOSSES, SUMMARIES = "update_ops", "losses", "summaries"
REGULARIZERS = "regularization_losses"

GRADIENT_FUNCTIONS = ("gradients", "K.gradients")
GRADIENT_METHODS = ("minimize", "compute_gradients", "get_updates", "get_gradients")

_ITERATORS = {f"builtins.{name}" for name in ("zip", "enumerate", "map", "filter", "iter", "reversed")}
_RANDOM = re.compile(r"random|dropout|multinomial|truncated_normal|shuffle|sampled_|nce_loss", re.IGNORECASE)
_MUTATORS = frozenset(["append", "extend", "insert", "update", "add", "setdefault", "pop", "set_shape"])


class Staging:
    """Answers, for any piece of a program, when it runs and what it does to variables and collections."""

    def __init__(self, program: Program, run_calls: Iterable[ast.AST]) -> None:
        self.program = program
        self.flow = program.flow
        self.run_calls = set(run_calls)
        self.running_functions = program.functions_reaching(self.run_calls)
        self._reached: dict[ast.AST, list[ast.AST]] = {}
        self._in_graph: dict[ast.AST, bool] = {}
        self._paths = cache(lambda root: list(self._paths_under(root)))

    # Values

    def is_per_step(self, node: ast.AST) -> bool:
        """Whether an expression holds a tensor or an effect, itself or in a container."""
        return self._has_tensors(self.flow.deep(node))

    def _has_tensors(self, values: Values) -> bool:
        return not values.isdisjoint(PER_STEP) or not self.tensor_objects.isdisjoint(values)

    @cached_property
    def tensor_objects(self) -> set[Value]:
        """Objects that are made of tensors and only compute, as distributions do. Each step makes its own."""
        classes = [Class(module, node) for module, node in self.program.nodes(ast.ClassDef)]
        given = {cls: self._given_to(cls) for cls in classes}
        found = {
            cls
            for cls in classes
            if any(values & PER_STEP for values in given[cls]) and self._only_computes(cls)
        }
        # One whose argument never arrives in this program is of the same kind as its siblings.
        bases = {base for cls in found for base in lineage(cls)[1:]}
        siblings = (cls for cls in classes if not all(given[cls]) and bases.intersection(lineage(cls)[1:]))
        return {Instance(cls) for cls in (*found, *filter(self._only_computes, siblings))}

    def _given_to(self, cls: Class) -> list[Values]:
        """What each parameter of a class's constructor may hold."""
        constructors = [method for method in _methods_of(cls) if method.name == "__init__"][:1]
        return [self.flow.deep(own) for made in constructors for own in parameters(made)]

    def _only_computes(self, cls: Class) -> bool:
        return not any(map(self._needs_a_place, self.program.run_by(_methods_of(cls))))

    def _needs_a_place(self, node: ast.AST) -> bool:
        """Whether code declares, runs, trains or assigns, so that it has to be sliced by itself."""
        is_declared = self.program.role(node) in (Role.PLACEHOLDER, Role.KERAS_FUNCTION, Role.EFFECT)
        has_effect = node in self.flow.operations and Kind.EFFECT in self.flow.of(node)
        return is_declared or has_effect or node in self.run_calls or self.differentiates(node)

    def is_of_a_tensor_object(self, node: ast.AST) -> bool:
        """Whether code stands in a class whose objects are made at every step, or in one of its bases."""
        return not self._tensor_classes.isdisjoint(self.program.module_of(node).ancestors(node))

    @cached_property
    def _tensor_classes(self) -> set[ast.AST]:
        classes = (value.of for value in self.tensor_objects if isinstance(value, Instance))
        return {base.node for cls in classes for base in lineage(cls)}

    def is_in_graph(self, node: ast.AST) -> bool:
        if (answer := self._in_graph.get(node)) is None:
            values = self.flow.deep(node)
            answer = self._in_graph[node] = Kind.SPEC in values or self._has_tensors(values)
        return answer

    def is_operation(self, node: ast.AST) -> bool:
        """Whether evaluating this very node computes a tensor or has an effect."""
        if node in self.run_calls or not isinstance(node, ast.expr | ast.AugAssign):
            return False
        if isinstance(node, ast.Call) and self.program.callees(node):
            return self.is_per_step(node) or bool(self.produced_by(node))
        if self.program.name(node) in ("add_to_collection", "add_to_collections", "losses.add_loss"):
            return any(map(self.is_in_graph, argument_values(node)))  # type: ignore[arg-type]
        if self.collection_read_by(node):
            return True
        is_tensor = isinstance(node, ast.AugAssign) or self.is_per_step(node)
        return node in self.flow.operations and is_tensor

    def is_an_iterator(self, node: ast.AST) -> bool:
        """Whether an expression may hold something that can be gone through only once."""
        sites = [box.site for box in boxes(self.flow.of(node))]
        is_generator = any(isinstance(site, ast.GeneratorExp | ast.FunctionDef) for site in sites)
        return is_generator or any(_ITERATORS.intersection(self.program.libraries(site)) for site in sites)

    def tensor_reads(self, root: ast.AST) -> list[ast.expr]:
        """The names and attributes under `root` that bring in tensors or placeholders from outside it."""
        return [node for node in self._paths(root) if self.is_in_graph(node)]

    def static_reads(self, root: ast.AST) -> list[ast.expr]:
        """The other names under `root`, each with the attributes that follow it."""
        return [node for node in self._paths(root) if not self.is_in_graph(node)]

    def _paths_under(self, root: ast.AST) -> Iterator[ast.expr]:
        module = self.program.module_of(root)
        pending = [root]
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Name):
                is_read = isinstance(node.ctx, ast.Load) or isinstance(module.parent(node), ast.AugAssign)
                if is_read and not self._is_bound_inside(node, root):
                    yield node
            elif isinstance(node, ast.Attribute) and self._ends_a_path(node, root):
                yield node
            else:
                pending += reversed(children(node))

    def _ends_a_path(self, node: ast.Attribute, root: ast.AST) -> bool:
        module = self.program.module_of(node)
        parent = module.parent(node)
        if not isinstance(node.ctx, ast.Load) and not isinstance(parent, ast.AugAssign):
            return False
        if self.is_effect(node):
            return False
        if self.is_static_member(node):
            return True
        inner = list(walk(node.value))
        if any(self._is_bound_inside(name, root) for name in inner if isinstance(name, ast.Name)):
            return False
        if any(self.is_in_graph(part) for part in inner if isinstance(part, ast.expr)):
            return False
        if self.is_in_graph(node):
            return True
        is_method = isinstance(parent, ast.Call) and parent.func is node
        is_path = all(isinstance(part, ast.Name | ast.Attribute) for part in inner)
        return is_path and (not is_method or module.resolve(node) is not None)

    def is_static_member(self, node: ast.AST | None) -> bool:
        """As `layer.weights`: what an object of tensors holds beside them is the same at every step."""
        if not isinstance(node, ast.Attribute) or not self.tensor_objects & self.flow.of(node.value):
            return False
        is_called = getattr(self.program.module_of(node).parent(node), "func", None) is node
        return not is_called and not self.is_in_graph(node) and not self.is_of_a_tensor_object(node)

    def _is_bound_inside(self, name: ast.Name, root: ast.AST) -> bool:
        bindings = self.program.module_of(name).bindings(name)
        scope = bindings[0].scope if bindings else None
        return isinstance(scope, (*COMPREHENSIONS, *FUNCTIONS)) and is_inside(scope, root)

    def mutated(self, statement: ast.stmt) -> list[ast.expr]:
        """The containers and tensors that a statement changes in place."""
        found = [target for target in targets_of(statement) if isinstance(target, ast.Subscript)]
        bases: list[ast.expr] = [target.value for target in found]
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(base, method)) as call) if method in _MUTATORS:
                bases += [] if self.program.callees(call) else [base]
        for index, base in enumerate(bases):
            while isinstance(base, ast.Subscript):
                base = bases[index] = base.value
        return bases

    # Calls

    def reached_by(self, node: ast.AST) -> list[ast.AST]:
        """All of a piece of code, and of the project's functions that it calls or hands on."""
        if node not in self._reached:
            self._reached[node] = self.program.run_by([node])
        return self._reached[node]

    def method_of(self, node: ast.AST, *kinds: Kind) -> str | None:
        """The name of the method, if a call is one of TensorFlow's on an object of these kinds."""
        if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
            return None
        if self.program.callees(node) or not self.kinds_of(node.func.value) & set(kinds):
            return None
        return node.func.attr

    def kinds_of(self, node: ast.AST) -> set[object]:
        """An object of a subclass of a layer, cell or optimizer counts as one of those."""
        values = self.flow.of(node)
        return {library_base(value.of) if isinstance(value, Instance) else value for value in values}

    def differentiates(self, node: ast.AST) -> bool:
        method = self.method_of(node, Kind.BUILDER, Kind.KERAS)
        if method == "compute_gradients" and self.only_adjusts_gradients(
            self.program.module_of(node).scope_of(node)
        ):
            return False
        return self.program.name(node) in GRADIENT_FUNCTIONS or method in GRADIENT_METHODS

    def only_adjusts_gradients(self, function: ast.AST) -> bool:
        """Whether it is a `compute_gradients` that only `minimize` calls, and that hands the loss on."""
        if not isinstance(function, ast.FunctionDef) or function.name != "compute_gradients":
            return False
        module, loss = self.program.module_of(function), [own.arg for own in function.args.args[1:2]]
        users = [module.parent(node) for node in walk(function) if getattr(node, "id", "") in loss]
        is_handed_on = len(users) == 1 and bool(
            isinstance(users[0], ast.Call)
            and re.fullmatch(r"super\(.*\)\.compute_gradients", ast.unparse(users[0].func))
        )
        return is_handed_on and not self.program.call_sites.get(function)

    def is_effect(self, node: ast.AST) -> bool:
        """Whether this very call changes variables, or has another effect that must be asked for."""
        if isinstance(node, ast.Attribute):
            return node.attr == "initializer" and Kind.ITERATOR in self.flow.of(node.value)
        if not isinstance(node, ast.Call) or self.program.callees(node) or node in self.run_calls:
            return False
        if self.program.name(node) in ("Print", "print", "Assert", "py_func", "py_function"):
            return True
        if self.program.name(node) in ("group", "no_op"):
            return False
        has_effect = node in self.flow.operations and Kind.EFFECT in self.flow.of(node)
        return has_effect or self.collection_read_by(node) == UPDATES

    def has_effect(self, node: ast.AST) -> bool:
        return any(map(self.is_effect, self.reached_by(node)))

    def is_random(self, node: ast.AST) -> bool:
        calls = [call for call in self.reached_by(node) if isinstance(call, ast.Call)]
        return any(
            _RANDOM.search(self.program.name(call) or "")
            or self.method_of(call, Kind.TENSOR, Kind.ITERATOR) in ("sample", "get_next")
            for call in calls
            if call in self.flow.operations
        )

    def makes_variables(self, node: ast.AST) -> bool:
        """Whether this very call may make variables, or finds them by the scope that is open."""
        if not isinstance(node, ast.Call):
            return False
        for dotted in self.program.libraries(node):
            replacement = replacement_of(dotted)
            if replacement and replacement.kind == eager_names.VARIABLES:
                return True
        is_layer = bool(self.kinds_of(node.func) & {Kind.KERAS, Kind.BUILDER})
        is_applied = self.method_of(node, Kind.BUILDER) in ("apply", "call")
        return is_layer or is_applied or self.program.role(node) is Role.VARIABLE or self._is_template(node)

    def _is_template(self, call: ast.Call) -> bool:
        return any(
            isinstance(value, Function) and value.node in self._templates for value in self.flow.of(call.func)
        )

    @cached_property
    def _templates(self) -> set[ast.AST]:
        calls = [
            call for _, call in self.program.nodes(ast.Call) if self.program.name(call) == "make_template"
        ]
        return {value.node for call in calls for value in self.flow.of(call) if isinstance(value, Function)}

    def is_repeatable(self, call: ast.Call) -> bool:
        """Whether this very call can be made again at every step: it gives the same and does nothing else."""
        if self.is_operation(call) or self.program.callees(call) or is_super(call):
            return True
        if self.flow.of(call) & {Kind.DATASET, Kind.ITERATOR}:
            return False
        if any(isinstance(value, Class) and library_base(value) for value in self.flow.of(call.func)):
            return False
        libraries = self.program.libraries(call)
        if libraries:
            return all(map(is_pure, libraries))
        if isinstance(call.func, ast.Attribute):
            is_of_a_tensor = self.is_in_graph(call.func.value)
            is_lookup = self.method_of(call, Kind.BUILDER) in ("average", "get_slot")
            return call.func.attr in PURE_METHODS or is_of_a_tensor or is_lookup
        is_layer = bool(self.kinds_of(call.func) & {Kind.KERAS, Kind.BUILDER})
        return is_layer or any(map(self.is_in_graph, argument_values(call)))

    # Collections

    def collection_key(self, node: ast.expr | None) -> str | None:
        """The name of a collection, such as `update_ops`, if the source settles it."""
        if node is None:
            return None
        module = self.program.module_of(node)
        definition = module.definition(node)
        literal = definition.node if definition else node
        if isinstance(literal, ast.Constant) and isinstance(literal.value, str):
            return literal.value
        name = short_name(module.resolve(node)) or ""
        return name.partition(".")[2].lower() if name.startswith("GraphKeys.") else None

    def collection_read_by(self, node: ast.AST) -> str | None:
        """The collection of tensors that this very call reads."""
        name = self.program.name(node)
        if not name or not isinstance(node, ast.Call):
            return None
        if name in ("get_collection", "get_collection_ref"):
            key = self.collection_key(argument(node, 0, "key")) or "?"
            holds_variables = Kind.VARIABLE in self.flow.deep(node) or key == "global_step"
            return None if holds_variables else key
        if name == "summary.merge_all":
            return self.collection_key(argument(node, 0, "key")) or SUMMARIES
        if name.startswith("losses.get_"):
            return REGULARIZERS if "regularization" in name else LOSSES
        return None

    def collection_added_to_by(self, node: ast.AST) -> str | None:
        """The collection to which this very call adds a tensor or an update."""
        name = self.program.name(node)
        if not name or not isinstance(node, ast.Call) or self.collection_read_by(node):
            return None
        if name in ("add_to_collection", "add_to_collections"):
            is_tensor = any(map(self.is_in_graph, argument_values(node)))
            return (self.collection_key(argument(node, 0, "name")) or "?") if is_tensor else None
        if re.fullmatch(r"summary\.(scalar|histogram|image|text)|.*\.summarize_activation", name):
            return SUMMARIES
        if re.fullmatch(r"layers\.[bB]atch_?[nN]ormalization|contrib\.\w+\.batch_norm", name):
            return UPDATES
        if name.endswith(".apply_regularization"):
            return REGULARIZERS
        return LOSSES if name.startswith("losses.") else None

    def produced_by(self, node: ast.AST) -> set[str]:
        """The collections that a piece of code adds to, through its helpers too."""
        if not self.collections_read:
            return set()
        reached = [inner for inner in self.reached_by(node) if isinstance(inner, ast.Call)]
        if any(callee not in self.helpers for call in reached for callee in self._building(call)):
            return set()
        found = set(filter(None, map(self.collection_added_to_by, reached)))
        if self._has_norm_as_value and any(map(self.makes_variables, reached)):
            found.add(UPDATES)
        return found & self.collections_read

    def _building(self, call: ast.Call) -> frozenset[ast.AST]:
        return self.program.callees(call) & self.building_functions

    @cached_property
    def collections_read(self) -> set[str]:
        found = {self.collection_read_by(call) for _, call in self.program.nodes(ast.Call)}
        return set(filter(None, found)) | ({REGULARIZERS} if LOSSES in found else set())

    @cached_property
    def _has_norm_as_value(self) -> bool:
        """As in `normalizer_fn=slim.batch_norm`, or a layer object: then any layer may bring updates."""
        return any(
            dotted.endswith("BatchNormalization")
            or (dotted.endswith("batch_norm") and getattr(module.parent(node), "func", None) is not node)
            for module in self.program.modules
            for node, dotted in module.references
        )

    # Functions

    @cached_property
    def building_functions(self) -> set[ast.AST]:
        """The functions that make tensors or placeholders, themselves or through others."""
        placeholders = [call for _, call in self.program.calls_with(Role.PLACEHOLDER)]
        operations = [
            node
            for node in self.flow.operations - self.run_calls
            if isinstance(node, ast.AugAssign) or self.flow.deep(node) & {*PER_STEP, Kind.KERAS_FUNCTION}
        ]
        objects = [
            call for _, call in self.program.nodes(ast.Call) if self.tensor_objects & self.flow.of(call)
        ]
        return self.program.functions_reaching([*operations, *placeholders, *objects])

    @cached_property
    def helpers(self) -> set[ast.AST]:
        """The functions that stay as they are: tensors come in as arguments, and go out as the result."""
        found: set[ast.AST] = {
            function
            for function in self.building_functions
            if isinstance(function, FUNCTIONS) and not self.why_no_helper(function)
        }
        methods = (part for cls in self._tensor_classes for part in getattr(cls, "body", ()))
        found |= {method for method in methods if isinstance(method, ast.FunctionDef)}
        found |= {function for function in self._behind_opaque_calls if self._only_declares(function)}
        while spoiled := {function for function in found if self._calls_outside(function, found)}:
            found -= spoiled
        functions = self.program.nodes(ast.FunctionDef)
        listing = {node for module, node in functions if only_rearranges(module, node)}
        return found | listing | self.left_to_rllib

    @cached_property
    def left_to_rllib(self) -> set[ast.AST]:
        """The functions that RLlib traces, and that have no session or placeholder of their own."""
        return run_by_rllib(self.program) - self.running_functions - self._declaring

    @cached_property
    def _behind_opaque_calls(self) -> set[ast.AST]:
        """The functions behind calls that cannot be written out, as of a network that is passed in.

        They may make placeholders, which become inputs of their block.
        """
        calls = [
            call
            for _, call in self.program.nodes(ast.Call)
            if self.program.callees(call) & self._declaring and self.is_per_step(call)
            if has_stars(call) or len(self.program.callees(call)) > 1
        ]
        return {node for node in self.program.run_by(calls) if isinstance(node, ast.FunctionDef)}

    def _only_declares(self, function: ast.AST) -> bool:
        return function in self._declaring and not self.why_no_helper(function)

    def has_block_inputs(self, node: ast.AST) -> bool:
        """Whether a piece of code computes with helpers that make placeholders of their own."""
        return any(
            self.program.callees(call) & self._declaring & self.helpers and self.is_per_step(call)
            for call in walk_scope(node)
        )

    def _calls_outside(self, function: ast.AST, helpers: set[ast.AST]) -> bool:
        callees = {callee for node in walk(function) for callee in self.program.callees(node)}
        outside = (callees & self.building_functions) - helpers
        return any(callee not in set(walk(function)) for callee in outside)

    def is_in_helper(self, node: ast.AST) -> bool:
        return any(outer in self.helpers for outer in self.program.module_of(node).ancestors(node))

    def why_no_helper(self, function: ast.AST, closures: bool = False) -> str | None:
        """With `closures`, it may read tensors of the code around it."""
        if function in self.running_functions:
            return "runs the graph"
        if self.is_of_a_tensor_object(function) or self.only_adjusts_gradients(function):
            return None
        user = self.program.module_of(function).parent(function)
        if user and {"tfshim.eager.traced", "tfshim.eager.Block"}.intersection(self.program.libraries(user)):
            return None
        for node in walk(function):
            role = self.program.role(node)
            is_an_input = role is Role.PLACEHOLDER and function not in self._behind_opaque_calls
            if is_an_input or role is Role.KERAS_FUNCTION:
                return "makes placeholders"
            if node in self.flow.deferred and self.is_per_step(node):
                return "hands tensors to code that keeps them"
            if (
                self.differentiates(node)
                or self.method_of(node, Kind.BUILDER, Kind.KERAS) == "apply_gradients"
            ):
                return "takes gradients"
            if self.collection_added_to_by(node) == SUMMARIES or self.collection_read_by(node):
                return "uses collections"
            if isinstance(node, ast.stmt) and self._keeps_a_tensor(function, node):
                return "keeps a tensor"
        reads = self.tensor_reads(function)
        if reads and not closures or any(map(self._reads_an_attribute, walk(function))):
            return "reads a tensor that is not an argument"
        return "has an effect beside its result" if self._has_optional_effects(function) else None

    def _reads_an_attribute(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Attribute) or self.is_in_graph(node.value):
            return False
        return self.is_in_graph(node) or (
            node.attr in ("input", "output") and Kind.KERAS_TENSOR in self.flow.of(node)
        )

    def _keeps_a_tensor(self, function: ast.AST, statement: ast.stmt) -> bool:
        module = self.program.module_of(function)
        mutated = self.mutated(statement)
        for target in (*targets_of(statement), *mutated):
            if not self.is_per_step(target) or isinstance(target, ast.Subscript):
                continue
            bindings = module.bindings(target) if isinstance(target, ast.Name) else []
            if not bindings or not is_inside(bindings[0].scope, function) or bindings[0].scope is module.tree:
                return True
            is_set_shape = not self.flow.deep(target) - self.flow.of(target)
            if target in mutated and isinstance(bindings[0].node, ast.arg) and not is_set_shape:
                return True
        return False

    def _has_optional_effects(self, function: ast.AST) -> bool:
        """Calling a helper makes all its effects happen, so its one result has to need them all."""
        effects = [node for node in walk_scope_of_body(function) if self.is_effect(node)]
        if not effects or isinstance(function, ast.Lambda):
            return False
        module = self.program.module_of(function)
        returns = [node for node in walk_scope_of_body(function) if isinstance(node, ast.Return)]
        if len(returns) != 1 or isinstance(returns[0].value, ast.Tuple | ast.Dict | None):
            return True
        needed: list[ast.AST] = [returns[0]]
        statements = [node for node in walk_scope_of_body(function) if isinstance(node, ast.stmt)]
        for statement in needed:
            waits = [item for outer in module.ancestors(statement) for item in getattr(outer, "items", ())]
            needed += [item for item in waits if item not in needed]
            read = {node.id for node in walk(statement) if isinstance(node, ast.Name)}
            for other in statements:
                written = {getattr(node, "id", None) for node in (*targets_of(other), *self.mutated(other))}
                if other not in needed and written & read:
                    needed.append(other)
        inside = {node for statement in needed for node in walk(statement)}
        return not inside.issuperset(effects)

    def takes_tensors(self, function: ast.FunctionDef) -> bool:
        return any(self._has_tensors(self.flow.deep(parameter)) for parameter in parameters(function))

    def returns_tensors(self, function: ast.AST) -> bool:
        return self._has_tensors(self.flow.within(self.flow.results(function)))

    def declares(self, node: ast.AST) -> bool:
        """Whether a piece of code makes placeholders, itself or in a function that it calls."""
        return any(
            self.program.role(inner) is Role.PLACEHOLDER or self.program.callees(inner) & self._declaring
            for inner in walk_scope(node)
        )

    @cached_property
    def _declaring(self) -> set[ast.AST]:
        return self.program.functions_reaching(call for _, call in self.program.calls_with(Role.PLACEHOLDER))

    def runs(self, node: ast.AST) -> bool:
        """Whether a piece of code runs the graph, itself or in a function that it calls."""
        return any(
            inner in self.run_calls or self.program.callees(inner) & self.running_functions
            for inner in walk_scope(node)
        )

    def is_library(self, node: ast.AST) -> bool:
        values = self.flow.of(node)
        is_named = self.program.module_of(node).resolve(node) is not None
        return is_named and all(isinstance(value, Library) for value in values)


def walk_scope_of_body(function: ast.AST) -> list[ast.AST]:
    body = getattr(function, "body", [])
    return [node for part in (body if isinstance(body, list) else [body]) for node in walk_scope(part)]


def _methods_of(cls: Class) -> list[ast.FunctionDef]:
    return [part for own in lineage(cls) for part in own.node.body if isinstance(part, ast.FunctionDef)]
