"""What each expression is to a graph: a placeholder, a tensor, a variable, a session.

`analysis.flow` carries the values. This says what TensorFlow and Python make where their trails begin.
"""

import ast
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from functools import cache, cached_property

from codemods.analysis import classes, containers, flow, implied, names, signatures
from codemods.analysis.containers import Element, Items, Key, Row
from codemods.analysis.fixpoint import Answer, Solver
from codemods.analysis.graphs import closure
from codemods.analysis.refs import Ref, attributes_spelled
from codemods.analysis.syntax import is_stored, walk
from codemods.engine import Module
from codemods.lift.values import calls, members
from codemods.lift.values.catalogue import legacy_name
from codemods.lift.values.kinds import (
    DATA,
    NOTHING,
    OUTPUT,
    SYMBOLIC,
    TENSOR,
    Box,
    Class,
    Function,
    Instance,
    Kind,
    Library,
    Session,
    Value,
    Values,
    boxes,
    union,
)

_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_HAVE_VALUES = (ast.expr, ast.arg, Element)
_COMPUTING = (ast.Call, ast.Attribute, ast.Subscript, ast.BinOp, ast.UnaryOp, ast.Compare, ast.AugAssign)
# The rows of a longer table of literals are not told apart.
_LONG_TABLE = 100
# The level of the container that a deferred argument is passed as.
_OF_OUTPUTS = -1
# What an expression has, each with its place: None for its value, else a level and a key of its container.
_Facts = Answer[tuple[tuple[int, Hashable] | None, Value]]


class Flow:
    def __init__(
        self, modules: list[Module], traced: Collection[ast.AST] = (), deferred: Collection[ast.AST] = ()
    ) -> None:
        """The modules are all those of a project that is a closed world.

        The operations in `traced` compute with Keras tensors in a step, and not in a model. The calls in
        `deferred` give outputs in place of tensors, and the arguments in it pass such.
        """
        self.modules = modules
        self.traced = traced
        self.deferred = deferred
        # The expressions that add to the graph.
        self.operations: set[ast.AST] = set()
        # Those that compute with Keras tensors alone, and so add to the graph only beside a K.function.
        self.keras_operations: set[ast.AST] = set()
        # The placeholders that are computed with on the spot, so that the code never holds their spec.
        self.inline_placeholders: set[ast.AST] = set()
        # For each call, and each read of a property, the project's functions that it may run.
        self.callees: dict[ast.AST, set[Function]] = defaultdict(set)
        self.thread_targets: set[ast.AST] = set()
        self.parameters_given: dict[ast.AST, set[ast.arg]] = defaultdict(set)
        # The module of the expression that is being worked out, and what that puts into its containers.
        self.module = modules[0]
        self._held: list[tuple[tuple[int, Hashable], Value]] = []
        self._solver = Solver()
        # Each of these goes over many nodes, and is asked for each of them.
        self.of_variable, self.stores = cache(self._of_variable), cache(self._stores)
        self._known: dict[ast.AST | None, Values] = {}
        self._deep: dict[ast.AST | None, Values] = {}
        for module in modules:
            for call in implied.all_calls(module):
                self._note_callees(call)
            for node in module.nodes(*_COMPUTING):
                self.at(Ref(module, node))

    # Questions

    def of(self, node: ast.AST | None) -> Values:
        """What an expression or a parameter may hold."""
        if node in self._known:
            return self._known[node]
        if not isinstance(node, _HAVE_VALUES):
            return NOTHING
        if self._solver.is_busy:
            return self.at(Ref(self.module, node))
        module = self.homes.get(node)
        found = self._known[node] = self.at(Ref(module, node)) if module else NOTHING
        return found

    def at(self, ref: Ref) -> Values:
        if type(ref.node) is ast.Constant:
            return DATA
        facts = self._facts(ref)
        if len(facts) == 1 and facts[0][0] is None:  # as most are
            return frozenset([facts[0][1]])
        return frozenset(facts.by_key.get(None, ()))

    def deep(self, node: ast.AST | None) -> Values:
        if self._solver.is_busy:
            return self.within(self.of(node))
        if node not in self._deep:
            self._deep[node] = self.within(self.of(node))
        return self._deep[node]

    def given(self, arguments: Iterable[ast.AST]) -> Values:
        return self.within(union(map(self.of, arguments)))

    def within(self, values: Values) -> Values:
        """The values, and all that their containers hold at any depth."""
        if not boxes(values):
            return values
        return frozenset(
            closure(values, lambda value: self._in(value, Key.ANY) if type(value) is Box else ())
        )

    def items(self, values: Values, key: Hashable = None) -> Values:
        """What indexing these containers gives."""
        return union(self._in(box, Key.ANY if key is None else key) for box in boxes(values))

    def keys(self, values: Values) -> Values:
        return self.items(values, Key.KEYS)

    def iterated(self, values: Values) -> Values:
        """What a loop over these values yields."""
        found = union(self._in(box, Key.KEYS if box.is_dict else Key.ANY) for box in boxes(values))
        has_instance = any(isinstance(value, Instance) for value in values)
        return found | (values & {Kind.DATA, Kind.TENSOR}) | (DATA if has_instance else NOTHING)

    def results(self, function: ast.AST) -> Values:
        """What a function may return."""
        if not isinstance(function, signatures.FunctionNode):
            return NOTHING
        return union(map(self.at, signatures.results(Ref(self.homes[function], function))))

    def _of_variable(self, scope: ast.AST, name: str) -> Values:
        """What a variable may hold at any time."""
        bindings = self.homes[scope].index.bindings.get(name, {}).get(scope, ())
        return union(self.at(Ref(self.homes[scope], binding.node)) for binding in bindings)

    def changes(self, box: Box) -> list[ast.AST]:
        """The targets, statements and calls that change a container after it was made."""
        return flow.changes(box.origin)

    def _stores(self, owner: Instance | None, attribute: str) -> set[ast.AST]:
        """What sets an attribute: on these objects, or on any that the project has no class for."""
        if owner:
            return {store.node for store in flow.stores(owner.of.ref, attribute)}
        named = (node for module in self.modules for node in attributes_spelled(module, attribute))
        return {
            store
            for store in filter(is_stored, named)
            if not all(isinstance(value, Instance) for value in self.of(store.value))
        }

    @cached_property
    def homes(self) -> dict[ast.AST, Module]:
        """The module of each node."""
        return {node: module for module in self.modules for node in (module.tree, *module.index.parents)}

    # For those who say what a call or an attribute gives

    def operation(self, node: ast.AST, kind: Kind = Kind.TENSOR) -> Values:
        """Note that an expression adds to the graph."""
        self.operations.add(implied.site_of(node))
        return frozenset([kind])

    def box(self, node: ast.AST, items: Values = NOTHING, key: Hashable = Key.ANY, level: int = 0) -> Values:
        """The list that the current expression makes, with what a library puts in. A level nests it."""
        self._held += [((level, place), item) for item in items for place in {key, None}]
        return frozenset([Box(Ref(self.module, node), level=level)])

    def has_settled(self) -> bool:
        """Whether all known values have arrived. Until then, an empty answer is no sign of an unknown one."""
        return self._solver.has_settled()

    # Working it out

    def _note_callees(self, call: Ref) -> None:
        site = implied.site_of(call.node)
        if not isinstance(site, ast.Call):
            return
        for invocation in flow.callees(call):
            self.callees[site].add(Function(*invocation.function, invocation.is_bound))  # type: ignore[arg-type]
            for passed in () if calls.is_through_keras(invocation) else invocation.passed:
                self.parameters_given[passed.argument].add(passed.parameter)
            if site is not call.node and implied.starts_a_thread(call.module, site):
                self.thread_targets.add(invocation.function.node)

    def _facts(self, ref: Ref) -> _Facts:
        return self._solver.ask(self._work_out, (ref,))

    def _work_out(self, ref: Ref) -> list[tuple[tuple[int, Hashable] | None, Value]]:
        outer, self.module, self._held = (self.module, self._held), ref.module, []
        try:
            return [*[(None, value) for value in self._evaluate(ref)], *self._held]
        finally:
            self.module, self._held = outer

    def _in(self, box: Box, key: Hashable) -> Answer[Value]:
        return self._solver.ask(self._entries, (box, key))

    def _entries(self, box: Box, key: Hashable) -> Iterator[Value]:
        if box.level == _OF_OUTPUTS:
            yield from self.keys(self.at(box.origin)) if key is Key.KEYS else OUTPUT
            return
        if _is_a_long_table(box.origin.node):
            yield Kind.DATA
        elif not box.level:
            for entry in flow.entries_under(box.origin, key):
                yield from self._passed(entry) if isinstance(box.site, ast.arg) else self.at(entry)
        if key is not Key.KEYS:
            held = self._facts(box.origin).by_key
            for place in [None] if key is Key.ANY else [key, Key.ANY]:
                yield from held.get((box.level, place), ())

    def _evaluate(self, ref: Ref) -> Values:
        module, node = ref
        if names.may_name_something(module, node) and isinstance(dotted := names.meaning(module, node), str):
            return frozenset([Library(legacy_name(dotted))])
        match node:
            case ast.Call():
                return calls.evaluate(self, node)
            case ast.Starred(inner) if not is_stored(node):
                return self.iterated(self.of(inner))
            case ast.Subscript(owner, index) if not is_stored(node):
                return self._subscript(node, self.of(owner), index)
            case Element(container, key):
                return self._element(self.at(ref.to(container)), key)
            case ast.BinOp(ast.Constant(), ast.Mod()):
                return DATA
            case ast.BinOp(left, operator, right):
                values = self.of(left) | self.of(right)
                items = NOTHING if isinstance(operator, ast.Add) else self.items(values)
                return (self.box(node, items) if boxes(values) else NOTHING) | self._arithmetic(node, values)
            case ast.AugAssign(value=value):
                old, new = union(map(self.at, flow.value_before(ref))), self.of(value)
                is_a_sum = not boxes(old) and (old or self.has_settled())
                return self._arithmetic(node, old | new) if is_a_sum else old
            case ast.UnaryOp(ast.USub() | ast.Invert(), operand):
                return self._arithmetic(node, self.of(operand))
            case ast.Compare(left, [operator, *_], others) if isinstance(operator, _ORDERINGS):
                return self._arithmetic(node, union(map(self.of, (left, *others))))
            case ast.arg():
                return self._parameter(ref)
        sources = flow.sources(ref)
        found = union(self.at(source) for source in sources if source != ref)
        return found | self._made_at(ref) if ref in sources or isinstance(node, ast.Attribute) else found

    def _made_at(self, ref: Ref) -> Values:
        node = ref.node
        if own := flow.defined(ref):
            return members.definition(own)
        if isinstance(node, ast.Attribute) and not is_stored(node):
            return members.attribute(self, node)
        if isinstance(node, Row | Items) or flow.is_container(ref):
            return frozenset([Box(ref, containers.is_dict(ref))])
        return (
            DATA if isinstance(node, ast.expr) and not isinstance(node, ast.Name | ast.Attribute) else NOTHING
        )

    def _parameter(self, ref: Ref) -> Values:
        if classes.class_of_receiver(ref):
            family = [Class(*heir) for heir in flow.receivers(ref)]  # type: ignore[arg-type]
            return frozenset(family if classes.is_class_parameter(ref) else map(Instance, family))
        if containers.is_rest(ref):
            return frozenset(
                [Box(ref, is_dict=getattr(ref.module.parent(ref.node), "kwarg", None) is ref.node)]
            )
        found = union(self._passed(source) for source in flow.sources(ref) if source != ref)
        if found <= DATA and members.is_used_as_a_session(self, ref) and self.has_settled():
            return found | {Session(None)}
        return found

    def _passed(self, argument: Ref) -> Values:
        """What a function gets for an argument, or for an element of one that is unpacked."""
        values, written = self.at(argument), argument.node
        if not self.deferred:
            return values
        if isinstance(written, Element):
            written = written.container
        if written not in self.deferred and not (
            isinstance(star := argument.module.parent(written), ast.Starred) and star in self.deferred
        ):
            return values
        copies = {Box(argument, box.is_dict, _OF_OUTPUTS) for box in boxes(values)}
        return (OUTPUT if values & SYMBOLIC else NOTHING) | copies

    def _subscript(self, node: ast.Subscript, owners: Values, index: ast.expr) -> Values:
        if isinstance(index, ast.Slice):
            items = self.box(node) if boxes(owners) else NOTHING
        else:
            items = self.items(owners, containers.key_of_index(index))
        return items | self._arithmetic(node, owners.difference(boxes(owners)))

    def _element(self, owners: Values, key: Hashable) -> Values:
        if key is Key.LOOP:
            return self.iterated(owners)
        return self.items(owners, key) | (
            owners & {Kind.DATA, Kind.TENSOR} if isinstance(key, int) else NOTHING
        )

    def _arithmetic(self, node: ast.AST, operands: Values) -> Values:
        if operands & SYMBOLIC or node in self.traced:
            self.operations.add(node)
            return TENSOR
        if Kind.KERAS_TENSOR in operands and not isinstance(node, ast.Subscript):
            self.keras_operations.add(node)
        return operands & {Kind.DATA, Kind.KERAS_TENSOR}


def _is_a_long_table(node: ast.AST) -> bool:
    is_long = isinstance(node, ast.List | ast.Tuple) and len(node.elts) > _LONG_TABLE
    return is_long and not any(isinstance(part, ast.Name | ast.Lambda | ast.Call) for part in walk(node))
