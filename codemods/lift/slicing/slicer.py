"""Makes a slice for each run: the steps that its fetches need, up to the tensors that it feeds."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from codemods.analysis.graphs import closure
from codemods.analysis.syntax import has_stars, is_stored, walk
from codemods.lift.nodes import (
    LOOPS,
    argument_values,
    blocks_of,
    last_word,
    position,
    targets_of,
    unused_name,
)
from codemods.lift.refusal import NeedsInlining, Refusal
from codemods.lift.separate.definitions import Definition, Guard, Unit, without_none
from codemods.lift.separate.origins import Origin
from codemods.lift.separate.steps import Step, Steps, differentiated
from codemods.lift.slicing.checks import SliceChecks
from codemods.lift.slicing.feeds import Fed, Feeds
from codemods.lift.slicing.other_agents import is_never_merged
from codemods.lift.slicing.slices import Passed, Slice
from codemods.lift.values.kinds import Box, Kind, boxes


class Unfed(Refusal):
    """A run lacks a feed. TF1 raised for that, unless the settings led around the placeholder."""


class _Assume(Exception):
    """Starts a slice again, with more that is known about the settings."""

    def __init__(self, guards: Iterable[Guard]) -> None:
        self.guards = frozenset(guards)


def make_slice(
    feeds: Feeds, unit: Unit, receiver: str, roots: list[Step], fed: list[Fed] | None, by_input: bool = False
) -> Slice:
    """With no `fed`, every placeholder that is needed becomes an argument.

    With `by_input`, so does every expression that holds placeholders: a call finds their values in a dict.
    """
    assumed: frozenset[Guard] = frozenset()
    while True:
        made = Slice(unit, receiver, roots, list(fed or ()), assumed=assumed)
        try:
            _Slicer(feeds, made, takes_all=fed is None, by_input=by_input).fill()
        except _Assume as more:
            assumed |= more.guards
        else:
            return made


class _Slicer:
    def __init__(self, feeds: Feeds, made: Slice, takes_all: bool, by_input: bool) -> None:
        self.feeds = feeds
        self.steps: Steps = feeds.steps
        self.staging = self.steps.staging
        self.definitions = self.steps.definitions
        self.program = self.steps.program
        self.slice = made
        self.check = SliceChecks(self.steps, made)
        self.takes_all = takes_all
        self.by_input = by_input
        self.wanted_by: dict[Step, Step] = {}
        self.used: set[Definition] = set()
        self.in_roots = {node for root in made.roots if root.is_expression for node in walk(root.node)}

    def fill(self) -> None:
        made = self.slice
        for fed in made.feeds:
            self._assume_it_exists(origin.definition for origin in fed.origins)
        for root in made.roots:
            if root.is_expression:
                self._visit(made.unit, root)
            else:
                self._assume(made.unit.guards[root.statement])
                self._need(made.unit, root, root)
        for step in made.steps:
            self.check.is_wanted_whole(step, self.used)
        if self.by_input:
            self.check.gradients_by_inputs()
        for receiver, reads in made.foreign.items():
            if receiver not in made.passed:
                self.check.names_one_object([read.value for read in reads])
                made.calls[receiver] = self._calls(receiver, reads)
                for call in made.calls[receiver] if len({read.attr for read in reads}) > 1 else ():
                    call.watched = [read for read in reads if read in self._sources()]

    # Steps

    def _need(self, unit: Unit, step: Step, user: Step) -> None:
        if step is not user:
            self.slice.needs.setdefault(user, set()).add(step)
        if step not in self.slice.steps:
            self.slice.steps[step] = unit
            self.wanted_by[step] = user
            self._visit(unit, step)

    def _visit(self, unit: Unit, step: Step) -> None:
        steps = self.steps
        for other in (*step.parts, *steps.rates_for(unit, step)):
            self._need(self._unit_around(unit, other), other, step)
        for wait in steps.waits_for(step) if step.node not in self.in_roots else ():
            self._need(unit, steps.step(wait, "updates"), step)
        all_fed = [] if self.takes_all or self.by_input else self.slice.feeds
        for definition in steps.collected(unit, step, partial(is_never_merged, steps, all_fed, step)):
            if self._is_possible(unit, definition):
                self._need(unit, steps.step_of(definition), step)
        for read in steps.reads(step):
            self._read(unit, step, read)
        if self.staging.has_block_inputs(step.node):
            self._block_inputs(unit, step)
        for read in steps.cell_inputs if steps.cell_inputs and steps.uses_a_cell(step) else ():
            origins = steps.origins.of(self.feeds.unit_of(read), read)
            fed = [fed for fed in self.slice.feeds if fed.origins & origins]
            self.slice.block_inputs += [self._take(read, origins)] if self.takes_all and not fed else fed

    def _block_inputs(self, unit: Unit, step: Step) -> None:
        """The placeholders that a network makes and returns are arguments, which its block looks up."""
        made, flow = self.slice, self.steps.flow
        targets = [] if step.is_expression else targets_of(step.statement)
        returned = [target for target in targets if Kind.SPEC in flow.deep(target)]
        if not targets or any(map(self.staging.is_per_step, returned)):
            raise Refusal(
                step.node,
                "this call makes placeholders and tensors: unpack its result, so that each has a name",
            )
        for target in returned:
            place = self.definitions.place_of(target)
            own = [fed for fed in made.feeds if any(o.definition.node is target for o in fed.origins)]
            if self.takes_all and not own and place:
                own = [self._take(target, {Origin(Definition(place, target, step.statement))})]
            made.block_inputs += own

    def _take(self, path: ast.expr, origins: set[Origin]) -> Fed:
        taken = {fed.name for fed in self.slice.feeds} | (
            self.feeds.reserved_names if self.by_input else set()
        )
        self.slice.feeds.append(Fed(path, frozenset(origins), unused_name([last_word(path)], taken)))
        return self.slice.feeds[-1]

    def _unit_around(self, unit: Unit, step: Step) -> Unit:
        return (
            unit
            if step.statement in unit.order or step.node in self.in_roots
            else self.feeds.unit_of(step.node)
        )

    # Reads

    def _read(self, unit: Unit, step: Step, read: ast.expr) -> None:
        made = self.slice
        paths = self._paths_from(read)
        if self.by_input and self._take_as_it_is(unit, step, paths[0]):
            self._require_spec(unit, read)
            return
        for path in paths:
            if fed := self._fed(unit, path):
                if is_stored(path):
                    raise Refusal(path, f"`{fed.text}` is fed, and updated in place here: write `a = a + b`")
                made.arguments[path] = fed
                self._require_spec(unit, read)
                return
        origins = self._origins(unit, paths[0])
        if (
            origins
            and all(self.steps.origins.is_placeholder(origin.definition) for origin in origins)
            and self._is_one_of_several(unit, read) is False
        ):
            self._unfed(unit, step, paths[0], origins)
            return
        if isinstance(read, ast.Attribute) and not self._is_own(read):
            self._foreign(step, read)
            return
        where, found = self._reaching(unit, read)
        if len(paths) > 1 and (member := self._member(where, origins, found)):
            read, found = paths[0], [member]
        elif len(paths) > 1 or self._is_picked_from(read):
            self.check.no_effect_is_picked(read)
        if not found:
            raise Refusal(
                read, f"no assignment in sight gives `{ast.unparse(read)}` its tensor: pass it by name"
            )
        made.places[read] = found[0].place
        for definition in self._live(where, step, read, found):
            self._definition(where, step, read, definition)

    def _take_as_it_is(self, unit: Unit, step: Step, path: ast.expr) -> bool:
        """Whatever holds only placeholders, and keeps them, can be an argument: its specs tell which."""
        flow, made = self.steps.flow, self.slice
        values, origins = flow.deep(path), self._origins(unit, path)
        if {value for value in values if not isinstance(value, Box)} != {Kind.SPEC} or not origins:
            return False
        scope = self.definitions.scope_of(path)
        changes = [change for box in boxes(values) for change in flow.changes(box)]
        if any(self.definitions.scope_of(c) is scope and position(c) > position(path) for c in changes):
            return False
        is_one = len(origins) == 1 and (not isinstance(path, ast.Attribute) or self._is_own(path))
        alike = (fed for fed in made.feeds if is_one or fed.text == ast.unparse(path))
        fed = next((fed for fed in alike if fed.origins == origins), None)
        made.arguments[path] = fed or self._take(path, origins)
        self._assume_it_is_fed(path, origins)
        return True

    def _assume_it_is_fed(self, path: ast.expr, origins: set[Origin]) -> None:
        try:
            self._assume_it_exists(origin.definition for origin in origins)
        except _Assume:
            if not self.by_input:
                raise
            raise Refusal(
                path,
                f"`{ast.unparse(path)}` is made under some settings only, and a feed whose keys are "
                "only known at run time may lack it: make it in any case",
            ) from None

    def _paths_from(self, read: ast.expr) -> list[ast.expr]:
        """A read with the constant keys that follow it, the longest first."""
        module, found = self.program.module_of(read), [read]
        while isinstance(parent := module.parent(found[-1]), ast.Subscript) and parent.value is found[-1]:
            if not isinstance(parent.slice, ast.Constant) or not isinstance(parent.ctx, ast.Load):
                break
            if not self.steps.flow.items(self.steps.flow.of(found[-1])):
                break
            found.append(parent)
        return found[::-1]

    def _is_picked_from(self, read: ast.expr) -> bool:
        parent = self.program.module_of(read).parent(read)
        is_unpacked = isinstance(parent, ast.Assign) and isinstance(parent.targets[0], ast.Tuple | ast.List)
        return is_unpacked or (isinstance(parent, ast.Subscript) and isinstance(parent.ctx, ast.Load))

    def _is_own(self, read: ast.Attribute) -> bool:
        if read in self.in_roots and self.slice.receiver:
            return ast.unparse(read.value) == self.slice.receiver
        return self.definitions.is_self(read.value)

    def _reaching(self, unit: Unit, read: ast.expr) -> tuple[Unit, list[Definition]]:
        if (
            isinstance(read, ast.Attribute)
            and not self.definitions.statement_in(unit, read)
            and self.slice.receiver
        ):
            return unit, list(unit.attribute(read.attr))
        return self.definitions.reaching(unit, read)

    def _origins(self, unit: Unit, path: ast.expr) -> set[Origin]:
        found = self.steps.origins.of(
            self.feeds.unit_of(path) if self._is_elsewhere(unit, path) else unit, path
        )
        return {origin for origin in found if self._is_possible(unit, origin.definition)}

    def _is_elsewhere(self, unit: Unit, node: ast.expr) -> bool:
        return self.definitions.statement_in(unit, node) is None

    def _member(self, unit: Unit, origins: set[Origin], found: list[Definition]) -> Definition | None:
        """For `ops["loss"]`, the definition of the tensor that was put there, if its name still holds it."""
        if len(origins) != 1 or len(found) != 1:
            return None
        (origin,) = origins
        definition = origin.definition
        if origin.keys or definition.statement not in unit.order or definition is found[0]:
            return None
        return definition if unit.final.get(definition.place) == (definition,) else None

    def _fed(self, unit: Unit, path: ast.expr) -> Fed | None:
        """The argument that gives this very value, whichever definition of it is the one."""
        origins = self._origins(unit, path)
        matching = [fed for fed in self.slice.feeds if fed.origins & origins]
        if not matching:
            return None
        are_placeholders = all(self.steps.origins.is_placeholder(origin.definition) for origin in origins)
        if not are_placeholders and not any(origins <= fed.origins for fed in matching):
            return None
        if len(matching) > 1 and are_placeholders and self._is_one_of_several(unit, path):
            return None
        if len(matching) > 1:
            matching = [fed for fed in matching if self._has_the_same_owner(fed, path)]
        if len(matching) != 1:
            raise Refusal(
                path, f"several keys of one feed may be this `{ast.unparse(path)}`: run each object apart"
            )
        return matching[0]

    def _is_one_of_several(self, unit: Unit, read: ast.expr) -> bool:
        """Whether a branch chooses which placeholder a name holds."""
        found = without_none(self._reaching(unit, read)[1]) if self.definitions.place_of(read) else []
        aliases = [made for made in found if made.statement and not self.steps.origins.is_placeholder(made)]
        return len(aliases) > 1 or any(isinstance(made.value, ast.IfExp) for made in aliases)

    def _has_the_same_owner(self, fed: Fed, path: ast.expr) -> bool:
        receiver = self.slice.receiver
        text = (
            self.definitions.on_receiver(path, receiver)
            if path not in self.in_roots and receiver
            else ast.unparse(path)
        )
        tail = self.definitions.on_receiver(path, "") if text == ast.unparse(path) else text
        return fed.text == text or fed.text.endswith("." + tail.removeprefix("."))

    def _require_spec(self, unit: Unit, read: ast.expr) -> None:
        if self.definitions.place_of(read):
            where, found = self._reaching(unit, read)
            for definition in found:
                if definition.statement and self._is_possible(where, definition):
                    self.slice.prerequisites[definition.statement] = where

    def _unfed(self, unit: Unit, step: Step, path: ast.expr, origins: set[Origin]) -> None:
        made = self.slice
        if not self.by_input and all(self._has_a_default(origin) for origin in origins):
            self.check.default_is_no_source(step, path)
            made.defaults.append(path)
        elif self.takes_all:
            made.arguments[path] = self._take(path, origins)
            self._assume_it_is_fed(path, origins)
        else:
            self._do_without(unit, step, path, [origin.definition for origin in origins])
        self._require_spec(unit, path)

    def _has_a_default(self, origin: Origin) -> bool:
        value = origin.definition.value
        value = self.steps.origins.member(value, origin.keys) if value else None
        return value is not None and self.program.name(value) == "placeholder_with_default"

    def _do_without(self, unit: Unit, step: Step, path: ast.expr, found: list[Definition]) -> None:
        """TF1 would have raised for the missing feed, so the settings lead around this placeholder."""
        chain = [step]
        while chain[-1] in self.wanted_by and self.wanted_by[chain[-1]] is not chain[-1]:
            chain.append(self.wanted_by[chain[-1]])
        guards = [guard for user in chain for guard in self.slice.guards_of(user)]
        if len(found) == 1 and found[0].statement:
            guards = [*unit.guards.get(found[0].statement, ()), *guards]
        open_tests = [guard for guard in guards if not {guard, guard.negated()} & self.slice.assumed]
        if len({guard.key for guard in open_tests}) == 1:
            raise _Assume([open_tests[0].negated()])
        for user in chain:
            calls = [node for node in self.steps.own_nodes(user) if self.program.callees(node)]
            if calls and (len(targets_of(user.statement)) > 1 or self._gives_a_container(user)):
                if user is step and self._takes_any_value(calls[0], path):
                    self.slice.unused.append(path)
                    return
                raise NeedsInlining(
                    calls[0], f"this call needs `{ast.unparse(path)}` for a part of its result"
                )
        fetch = self.slice.roots[0].node
        raise Unfed(
            fetch,
            f"this may need `{ast.unparse(path)}` (line {path.lineno}), which the run does not feed: "
            "feed it, or build what is fetched in a statement of its own",
        )

    def _takes_any_value(self, call: ast.AST, path: ast.expr) -> bool:
        """A call that cannot be written out computes all of its result. Without effects, zeros will do."""
        if not isinstance(call, ast.Call) or path not in call.args:
            return False
        bindings = self.program.module_of(call).bindings(call.func) if isinstance(call.func, ast.Name) else []
        is_opaque = has_stars(call) or any(isinstance(binding.node, ast.arg) for binding in bindings)
        return is_opaque and not any(
            self.staging.is_effect(node) or self.staging.collection_added_to_by(node)
            for node in self.staging.reached_by(call)
        )

    def _gives_a_container(self, step: Step) -> bool:
        flow = self.steps.flow
        return any(flow.items(flow.of(target)) for target in targets_of(step.statement))

    def _foreign(self, step: Step, read: ast.Attribute) -> None:
        if not self.definitions.units_held_by(read.value) or not _is_dotted(read.value):
            raise Refusal(
                read, f"the object that has `{ast.unparse(read)}` cannot be followed: give it a name"
            )
        if self.slice.guards_of(step):
            raise Refusal(read, "another object's tensor is used in a branch: take it before the `if`")
        self.slice.foreign.setdefault(ast.unparse(read.value), []).append(read)

    def _calls(self, receiver: str, reads: list[ast.Attribute]) -> list[Slice]:
        roots = [self.steps.step(read) for read in {read.attr: read for read in reads}.values()]
        units = self.definitions.units_held_by(reads[0].value)
        fed = None if self.takes_all else self.slice.feeds
        found = [make_slice(self.feeds, unit, receiver, roots, fed, self.by_input) for unit in units]
        if self.takes_all:
            for inner in found[0].feeds:
                if self.by_input:
                    self.check.input_has_one_owner(inner, receiver)
                if not any(inner.origins == known.origins for known in self.slice.feeds):
                    self.slice.feeds.append(
                        replace(inner, name=unused_name([inner.name], {f.name for f in self.slice.feeds}))
                    )
            return [make_slice(self.feeds, unit, receiver, roots, self.slice.feeds) for unit in units]
        return found

    def _sources(self) -> list[ast.expr]:
        """The reads of what the slice differentiates by, also through statements that only hand it on."""
        made, steps = self.slice, self.steps
        calls = (call for step in (*made.steps, *made.roots) for call in steps.gradients_in(step.node))
        given = (
            value
            for call in calls
            for value in argument_values(call)
            if value is not differentiated(self.staging, call)
        )

        def handed_on(read: ast.expr) -> Iterator[ast.expr]:
            for (_, maker), reads in made.links.items():
                if read in reads and not any(map(self.staging.is_operation, steps.own_nodes(maker))):
                    yield from steps.reads(maker)

        reads = (read for value in given for read in self.staging.tensor_reads(value))
        return list(filter(self.staging.is_per_step, closure(reads, handed_on)))

    # Definitions

    def _is_possible(self, unit: Unit, definition: Definition) -> bool:
        guards = unit.guards.get(definition.statement, ()) if definition.statement else ()
        return not any(guard.negated() in self.slice.assumed for guard in guards)

    def _live(self, unit: Unit, step: Step, read: ast.expr, found: list[Definition]) -> list[Definition]:
        """The definitions that can be the one, given all that is assumed."""
        found = [made for made in found if self._is_possible(unit, made)]
        entries = {unit.entry.get(self.definitions.scope_of(made.node)) for made in found}
        if read in self.in_roots or len(entries) > 1:
            found = without_none(found)
        if (
            len({unit.entry.get(self.definitions.scope_of(made.node)) for made in found}) > 1
            and unit.is_class
        ):
            raise Refusal(
                read, f"several methods assign `{ast.unparse(read)}`: give each tensor its own name"
            )
        if not found:
            raise Refusal(read, f"`{ast.unparse(read)}` is not built under the settings that this run needs")
        if read in self.in_roots:
            self._assume_it_exists(found, unit)
        certain = {*self.slice.assumed, *unit.guards.get(step.statement, ())}
        last = max(found, key=lambda made: unit.order.get(made.statement, -1))  # type: ignore[arg-type]
        replaces = isinstance(getattr(last.node, "ctx", None), ast.Store) and last.statement is not None
        if (
            replaces
            and last.statement
            and certain.issuperset(unit.guards[last.statement])
            and not self.program.module_of(last.node).enclosing(last.node, *LOOPS)
        ):
            return [last]
        return found

    def _assume_it_exists(self, found: Iterable[Definition], unit: Unit | None = None) -> None:
        unit = unit or self.slice.unit
        guards = [set(unit.guards.get(made.statement, ())) if made.statement else set() for made in found]
        self._assume(set.intersection(*guards) if guards else ())

    def _assume(self, guards: Iterable[Guard]) -> None:
        if fresh := set(guards) - self.slice.assumed:
            if any(guard.negated() in self.slice.assumed for guard in fresh):
                raise Refusal(
                    self.slice.roots[0].node, "the tensors of this run are built under opposite settings"
                )
            raise _Assume(fresh)

    def _definition(self, unit: Unit, step: Step, read: ast.expr, definition: Definition) -> None:
        is_fed = any(Origin(definition) in fed.origins for fed in self.slice.feeds)
        if isinstance(definition.node, ast.arg) and definition.node in self.feeds.passed:
            self._passed(definition.node, read)
            return
        if definition.statement is None:
            name = getattr(definition.place[0], "name", "")
            raise Refusal(
                read,
                f"`{ast.unparse(read)}` is a tensor that a caller gives to `{name}`: "
                "pass a placeholder, or a function that computes the tensor",
            )
        if is_fed or self.steps.origins.is_placeholder(definition):
            open_tests = set(unit.guards[definition.statement]) - self.slice.assumed
            if self.by_input and open_tests:
                self._assume_it_is_fed(read, {Origin(definition)})
            if (is_fed or self.takes_all) and open_tests:
                raise _Assume(open_tests)
            if is_fed:
                raise Refusal(
                    read, f"`{ast.unparse(read)}` is fed under some settings only: give that its own name"
                )
            self._do_without(unit, step, read, [definition])
        self.used.add(definition)
        needed = self.steps.step_of(definition)
        is_copied = not self.steps.is_moving(needed)
        if is_copied and (
            self.staging.runs(needed.node) or blocks_of(needed.node) or self.steps.must_be_a_block(needed)
        ):
            raise Refusal(
                read,
                f"`{ast.unparse(read)}` is a tensor at some times, and the value of line "
                f"{needed.node.lineno} at others: give the two their own names",
            )
        self.check.graph_does_not_grow(step, needed, read)
        if needed is not step:
            self.check.is_of_this_turn(needed)
            self.slice.links.setdefault((step, needed), []).append(read)
            self._need(unit, needed, step)

    def _passed(self, parameter: ast.arg, read: ast.expr) -> None:
        made, key = self.slice, f"<{parameter.arg} {parameter.lineno}>"
        made.foreign.setdefault(key, []).append(read)  # type: ignore[arg-type]
        if key in made.passed:
            return
        source = self.feeds.passed[parameter]
        assert isinstance(source, Slice)
        arguments = []
        for wanted in source.used:
            fed = next((fed for fed in made.feeds if fed.origins & wanted.origins), None)
            if fed is None and not self.takes_all:
                raise Refusal(
                    read, f"`{parameter.arg}` needs `{wanted.text}`, which a run that uses it does not feed"
                )
            if fed is None:
                made.feeds.append(
                    fed := Fed(
                        wanted.key, wanted.origins, unused_name([wanted.name], {f.name for f in made.feeds})
                    )
                )
            arguments.append(fed)
        made.passed[key] = Passed(parameter, source, arguments)


def _is_dotted(node: ast.AST) -> bool:
    return all(isinstance(part, ast.Name | ast.Attribute) for part in walk(node))
