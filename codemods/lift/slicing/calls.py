"""What each run of the graph becomes: the call of a function, a read of variables, or nothing."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass

from codemods.analysis.syntax import argument, has_stars, is_unset, walk
from codemods.engine import Module
from codemods.lift.draft import Draft
from codemods.lift.refusal import Refusal, for_each, in_turn
from codemods.lift.sessions.kept import Kept
from codemods.lift.sessions.runs import Run
from codemods.lift.simplify.inlining_sites import receives_tensors
from codemods.lift.slicing.choices import Choices
from codemods.lift.slicing.feeds import Feed, check_keys_are_inputs
from codemods.lift.slicing.functions import Function, Functions, Request
from codemods.lift.slicing.slicer import Unfed
from codemods.lift.slicing.slots import add_slot_makers
from codemods.lift.values.catalogue import Role
from codemods.lift.values.kinds import SYMBOLIC, Kind


@dataclass(frozen=True)
class Choice:
    """A fetch, and the function that stands in its place."""

    fetch: ast.expr
    receiver: str
    function: Function


@dataclass(frozen=True)
class Call:
    run: Run
    feed: Feed
    choices: list[Choice]
    # What is left of the tuple that the results were unpacked into, if `_` took some of them.
    targets: list[ast.expr] | None


class Runs:
    def __init__(self, functions: Functions, drafts: Mapping[Module, Draft]) -> None:
        self.feeds = feeds = functions.feeds
        self.functions = functions
        self.steps = feeds.steps
        self.staging = self.steps.staging
        self.definitions = self.steps.definitions
        self.program = self.steps.program
        self.flow = self.program.flow
        self.drafts = drafts
        self.calls: list[Call] = []
        self.direct: list[Run] = []
        self.of_outputs: list[Run] = []
        self.handovers: list[Function] = []
        self.keras_functions: list[tuple[ast.Call, Function]] = []
        # Expressions that name tensors, and are gone from their place or name functions now.
        self.consumed: set[ast.AST] = set()
        self._chosen: dict[Run, list[ast.expr]] = {}

    def plan_all(self, runs: list[Run], kept: Kept) -> None:
        choices = Choices(self.feeds, self.consumed)
        self._chosen = {run: choices.of(run) for run in runs}
        in_turn(
            lambda: for_each(self.plan_argument, self.tensor_arguments()),
            lambda: for_each(lambda pair: self.plan_handover(*pair), kept.handovers.items()),
            lambda: for_each(self.plan, runs),
            lambda: for_each(
                self.plan_keras_function, (call for _, call in self.program.calls_with(Role.KERAS_FUNCTION))
            ),
        )
        self.feeds.check_other_uses()
        add_slot_makers(self.functions)

    def plan(self, run: Run) -> None:
        if run.session:
            self.drafts[run.module].dropped.add(run.session)
        if Kind.INITIALIZER in self.flow.deep(run.fetch):
            raise Refusal(
                run.call, "this both initializes variables and fetches something: make that two runs"
            )
        if Kind.OUTPUT in self.flow.deep(run.fetch):
            self._plan_outputs(run)
            return
        fetches = self._chosen[run]
        if fetches == [run.fetch] and self._needs_no_function(run):
            self.direct.append(run)
            self.consumed.update(walk(run.fetch))
            return
        feed = self.feeds.of_a_run(run.call, run.feed)
        self.consumed.update(node for fed in feed.fed if fed.value for node in walk(fed.key))
        is_single = fetches == [run.fetch]
        if len(feed.versions) > 1:
            if not is_single:
                raise Refusal(
                    run.call, "both the fetch and the keys of this run vary: give each fetch its own run"
                )
            self._plan_versions(run, feed)
            return
        results, targets = self._wanted(run) if is_single else (None, None)
        choices = []
        for fetch in fetches:
            request = Request(
                run.call if is_single else fetch,
                [fetch],
                [fetch] if results is None else results,
                feed,
                not is_single,
            )
            choices.append(Choice(fetch, *self.functions.for_request(request)))
        self.calls.append(Call(run, feed, choices, targets))
        self._consume(choices)

    def _plan_outputs(self, run: Run) -> None:
        if self.flow.deep(run.fetch) & SYMBOLIC:
            raise Refusal(
                run.fetch, "this fetches tensors that were kept, beside others: give those a run of their own"
            )
        if run.feed:
            check_keys_are_inputs(self.flow, run.feed)
        self.of_outputs.append(run)

    def plan_handover(self, call: ast.Call, arguments: list[ast.expr]) -> None:
        """The tensors of one call become the outputs of one function."""
        request = Request(call, arguments, arguments, Feed(is_by_input=True), is_in_place=True)
        self.handovers.append(function := self.functions.for_request(request)[1])
        assert function.results == arguments
        self.consumed.update(node for value in arguments for node in walk(value))

    def _consume(self, choices: list[Choice]) -> None:
        """Two runs may share a function, so only one of their fetches is a step of it."""
        pending = [self.steps.step(choice.fetch) for choice in choices]
        for step in pending:
            pending += step.parts
            self.consumed.update(self.steps.own_nodes(step))

    def _plan_versions(self, run: Run, feed: Feed) -> None:
        """Each set of keys that the feed may have gets a function. One that lacks a placeholder never ran."""
        choices: list[Choice] = []
        lacking: list[Refusal] = []
        results, targets = self._wanted(run)
        for fed in feed.versions:
            try:
                request = Request(run.call, [run.fetch], results, Feed(fed, feed.whole))
                choices.append(Choice(run.fetch, *self.functions.for_request(request)))
            except Unfed as refusal:
                lacking.append(refusal)
        if not choices:
            raise lacking[0]
        self.calls.append(Call(run, feed, choices, targets))
        self._consume(choices)

    def tensor_arguments(self) -> list[tuple[ast.expr, ast.arg]]:
        """The tensors that are given to constructors, and to methods that build on their objects."""
        given = [
            (node, parameter) for node, taken in self.flow.parameters_given.items() for parameter in taken
        ]
        written = [
            (node, parameter)
            for node, parameter in given
            if hasattr(node, "lineno") and isinstance(node, ast.expr)
        ]
        wanted = {
            parameter
            for node, parameter in written
            if self.staging.is_per_step(node)
            and node not in self.flow.deferred
            and node not in self.consumed
            and not self._is_handed_on(node)
            and receives_tensors(self.steps, self.definitions.scope_of(parameter))
        }
        found = [(node, parameter) for node, parameter in written if parameter in wanted]
        return sorted(found, key=lambda pair: (pair[0].lineno, pair[0].col_offset))

    def _is_handed_on(self, argument: ast.expr) -> bool:
        """Whether all tensors in an argument are fetches that functions will stand for."""
        chosen = {fetch for fetches in self._chosen.values() for fetch in fetches}
        reads = [read for read in self.staging.tensor_reads(argument) if self.staging.is_per_step(read)]
        return bool(reads) and chosen.issuperset(reads)

    def plan_argument(self, pair: tuple[ast.expr, ast.arg]) -> None:
        value, parameter = pair
        if (
            not self.staging.is_in_graph(value)
            or isinstance(value, ast.Starred)
            or self._has_a_default(parameter)
        ):
            raise Refusal(
                value, f"`{parameter.arg}` gets a tensor from some callers only: pass a function instead"
            )
        self.functions.for_an_argument(value, parameter)
        self.consumed.update(walk(value))

    def _has_a_default(self, parameter: ast.arg) -> bool:
        function = self.definitions.scope_of(parameter)
        given = sum(parameter in taken for taken in self.flow.parameters_given.values())
        return given < len(self.program.call_sites[function])

    def _needs_no_function(self, run: Run) -> bool:
        """Variables, and what is computed from them alone, can be evaluated on the spot."""
        nodes = list(walk(run.fetch))
        if run.feed or self.staging.tensor_reads(run.fetch) or any(map(self.staging.differentiates, nodes)):
            return False
        calls = [call for call in self.staging.reached_by(run.fetch) if isinstance(call, ast.Call)]
        if any(
            self.staging.collection_read_by(call) or self.staging.collection_added_to_by(call) == "summaries"
            for call in calls
        ):
            return False
        is_helped = all(
            self.program.callees(call) & self.staging.building_functions <= self.staging.helpers
            for call in calls
        )
        return is_helped and Kind.KERAS_TENSOR not in self.flow.deep(run.fetch)

    def _wanted(self, run: Run) -> tuple[list[ast.expr], list[ast.expr] | None]:
        """What the caller uses of a fetch. `_, loss = run([train, loss])` needs just the loss."""
        statement, fetch = run.module.parent(run.call), run.fetch
        if isinstance(statement, ast.Expr) and not is_displayed(run.module, statement):
            return [], None
        match statement:
            case ast.Assign([ast.Tuple(targets) | ast.List(targets)]) if isinstance(
                fetch, ast.List | ast.Tuple
            ):
                has_stars_too = any(isinstance(node, ast.Starred) for node in (*targets, *fetch.elts))
                if len(targets) == len(fetch.elts) and not has_stars_too:
                    kept = [
                        (t, part)
                        for t, part in zip(targets, fetch.elts, strict=True)
                        if not self._is_ignored(run.module, t)
                    ]
                    if len(kept) < len(targets):
                        return [part for _, part in kept], [target for target, _ in kept]
        return [fetch], None

    def _is_ignored(self, module: Module, target: ast.expr) -> bool:
        if (
            not isinstance(target, ast.Name)
            or module.project.is_taken_from(module, target.id)
            and target.id != "_"
        ):
            return False
        reads = [
            name for name in module.nodes(ast.Name) if name.id == target.id and isinstance(name.ctx, ast.Load)
        ]
        return target.id == "_" and not any(
            module.bindings(read) == module.bindings(target) for read in reads
        )

    def plan_keras_function(self, call: ast.Call) -> None:
        inputs, outputs, updates = (
            argument(call, index, name) for index, name in enumerate(("inputs", "outputs", "updates"))
        )
        if inputs is None or outputs is None or has_stars(call):
            raise Refusal(
                call, "the arguments of this function are packed: pass its inputs and outputs by themselves"
            )
        keys = self.feeds.members(inputs)
        if keys is None and self.steps.is_keras_tensor(inputs) or self.flow.of(inputs) == {Kind.SPEC}:
            keys = [inputs]
        if keys is None:
            raise Refusal(
                inputs, "the inputs of this function are only known at run time: write the list out"
            )
        if updates and Kind.VARIABLE in self.flow.deep(updates):
            raise Refusal(updates, "an update is given as a pair: write `K.update(variable, value)`")
        if any(self.program.name(key) == "K.learning_phase" for key in keys):
            raise Refusal(inputs, "the learning phase is fed here: call the model with `training=`")
        fetches = [outputs] if updates is None or is_unset(updates) else [outputs, updates]
        feed = Feed(self.feeds.named(keys))
        request = Request(call, fetches, [outputs], feed, takes_all_feeds=True, is_in_place=True)
        self.keras_functions.append((call, self.functions.for_request(request)[1]))
        self.consumed.update(walk(call))

    def is_consumed(self, node: ast.AST) -> bool:
        module = self.program.module_of(node)
        if node in self.consumed or self.drafts[module].is_gone(node):
            return True
        for outer in (node, *module.ancestors(node)):
            if (
                outer in self.feeds.listed
                or outer in self.feeds.keys
                or outer in self.feeds.key_lists
                or outer in self.steps.optimizers.rates
            ):
                return True
            if self.steps.is_wait(outer):
                return True
        return False


def is_displayed(module: Module, statement: ast.Expr) -> bool:
    return module.is_notebook and module.parent(statement) is module.tree
