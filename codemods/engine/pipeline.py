"""Running the rules over a project, phase by phase, and falling back to graph mode where one asks for it."""

import ast
import dataclasses
import functools
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from codemods.engine import comments, imports
from codemods.engine.edits import Edit
from codemods.engine.findings import Finding, Level, Place, Refused, Reported
from codemods.engine.module import Module, parse
from codemods.engine.project import Project
from codemods.engine.rules import Mode, Phase, Rule, all_rules
from codemods.engine.source import Source
from codemods.engine.splice import Spliced, splice

INTERNAL_ERROR = "IN001"
OUTSIDE_THE_PATHS = "IN002"
# Findings that collide are tried again on the new text, this many times at most.
ROUNDS = 12

Found = tuple[Rule, Finding]


@dataclass
class Run:
    """One run over a project. Afterwards each file's `text` is the result."""

    project: Project
    progress: Callable[[float], None] = lambda _share: None
    findings: dict[Source, list[Reported]] = field(default_factory=lambda: defaultdict(list))
    refused: dict[Source, str] = field(default_factory=dict)
    # Modules that a lift changed, or would have had it been switched on.
    lifted: dict[Module, set[str]] = field(default_factory=lambda: defaultdict(set))
    _stay_in_graph: list[Module] = field(default_factory=list)

    def everything(self, in_graph_mode: Sequence[Module] = ()) -> None:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 10_000))
        project = self.project
        pending = list(project.imports)
        self._stay_in_graph += in_graph_mode
        self._phase(Phase.NORMALISE, pending)
        normalised = {each: (each.text, each.origins, len(self.findings[each])) for each in pending}
        while pending:
            active, pending = pending, []
            for phase in list(Phase)[1:]:
                self._phase(phase, active)
                fallen = self._fall_back(normalised)
                active = [module for module in active if module not in fallen]
                pending += fallen
        self._data_files()
        for source in [*project.modules, *project.data_files]:
            if source in self.refused or not source.writable:
                source.update(source.original, [])
                self.findings.pop(source, None)
            else:
                self.findings[source] = list({_key(each): each for each in self.findings[source]}.values())
                comments.add_todos(source, self.findings[source])

    def _fall_back(self, normalised: dict[Module, tuple[str, list[int], int]]) -> dict[Module, None]:
        """Take back all that was done to the programs that turned out to need graph mode."""
        seeds, self._stay_in_graph = self._stay_in_graph, []
        fallen = [each for each in self.project.sharing_a_process(seeds) if not each.graph_mode]
        for module in fallen:
            text, origins, count = normalised.get(module, (module.text, module.origins, 0))
            if text != module.text:
                module.update(text, origins)
            module.graph_mode = True
            module.cache.clear()
            findings = self.findings[module]
            findings[count:] = [each for each in findings[count:] if each.level is Level.GRAPH]
        return dict.fromkeys(fallen)

    def _data_files(self) -> None:
        rllib = [module for module in self.project.modules if "ray" in module.original]
        for file in self.project.data_files:
            file.graph_mode = any(module.graph_mode and "rllib" in module.original for module in rllib)
            file.untraced = any(module.untraced for module in rllib)
            for rule in sorted(self._rules("data"), key=lambda each: each.phase):
                for last in [False] * ROUNDS + [True]:
                    found = self._call(rule, [file], file) if file.mentions(rule.needles) else []
                    if not self._settle(file, [(rule, each) for each in found], last):
                        break

    def _rules(self, reach: str, phase: Phase | None = None) -> list[Rule]:
        target = self.project.options.ray
        return [
            r for r in all_rules() if r.reach == reach and phase in (None, r.phase) and target in r.targets
        ]

    def _phase(self, phase: Phase, modules: list[Module]) -> None:
        for last in [False] * ROUNDS + [True]:
            modules = self.project.active = [module for module in modules if module not in self.refused]
            if not modules:
                return
            found: dict[Source, list[Found]] = defaultdict(list)
            for rule in self._rules("project", phase):
                concerned = [module for module in modules if _applies(rule, module)]
                for module, finding in self._call(rule, concerned, self.project) if concerned else []:
                    if _mode_fits(rule, module):
                        found[module].append((rule, finding))
            rules = self._rules("node", phase)
            for done, module in enumerate(modules):
                found[module] += self._node_findings(rules, module)
                self.progress((phase - 1 + done / len(modules)) / len(Phase))
            # No text changes until every rule has looked: they read each other's modules.
            modules = [module for module in modules if self._settle(module, found[module], last)]
            if modules and self._stay_in_graph and phase is not Phase.NORMALISE:
                falling = set(self.project.sharing_a_process(self._stay_in_graph))
                modules = [module for module in modules if module.graph_mode or module not in falling]
            for module in self.project.modules if any(found.values()) else []:
                module.meanings.clear()

    def _node_findings(self, rules: list[Rule], module: Module) -> Iterator[Found]:
        for rule in rules:
            if _applies(rule, module) and module not in self.refused:
                walk = dataclasses.replace(rule, check=_on_each_node)
                yield from ((rule, finding) for finding in self._call(walk, [module], rule, module))

    def _call(self, rule: Rule, sources: Sequence[Source], *arguments: object) -> list:  # type: ignore[type-arg]
        """All that a rule yields, or nothing if it fails: one bad file never stops the run."""
        try:
            return list(rule.check(*arguments))
        except Refused as why:
            self.refused.update(dict.fromkeys(sources, str(why)))
        except Exception as error:
            if self.project.options.debug:
                raise
            for source in sources:
                self._failed(rule, source, Place(1), error)
        return []

    def _failed(self, rule: Rule, source: Source, where: ast.AST | Place, error: Exception) -> None:
        level = Level.GRAPH if rule.phase.lifts and not source.graph_mode else Level.MANUAL
        message = f"tfshim's rule {rule.code} failed here ({type(error).__name__}: {str(error)[:120]})"
        self._report(source, INTERNAL_ERROR, Finding(where, message, level=level))

    def _settle(self, source: Source, found: list[Found], last: bool) -> bool:
        """Make the edits of a file's findings and report them. True if some must be tried again."""
        found = [(rule, finding) for rule, finding in found if self._is_wanted(source, rule, finding)]
        fixes = [(rule, finding) for rule, finding in found if finding.edits]
        fixes, done, tree = self._spliced(source, fixes)
        waiting = {id(fixes[number][1]) for number in done.waiting}
        for rule, finding in [*fixes, *(each for each in found if not each[1].edits)]:
            if id(finding) not in waiting:
                self._report(source, rule.code, finding)
            elif last:
                self._failed(rule, source, finding.node, ValueError("its edit collides with another"))
        if done.text != source.text:
            if isinstance(source, Module) and tree:
                _update(source, done, tree)
            else:
                source.update(done.text, done.origins)
        return bool(waiting)

    def _spliced(self, source: Source, fixes: list[Found]) -> tuple[list[Found], Spliced, ast.Module | None]:
        """Make the fixes, leaving out any that would break the file."""
        if not fixes:
            return [], Spliced(source.text, source.origins, set()), None
        try:
            return fixes, *_tried(source, [finding.edits for _, finding in fixes])
        except Exception as error:
            if self.project.options.debug:
                raise
            failure = error
        sound = []
        for rule, finding in fixes:
            try:
                _tried(source, [finding.edits])
                sound.append((rule, finding))
            except Exception as error:
                self._failed(rule, source, finding.node, error)
        if len(sound) == len(fixes):
            self._failed(fixes[0][0], source, fixes[0][1].node, failure)
            sound = []
        return self._spliced(source, sound)

    def _is_wanted(self, source: Source, rule: Rule, finding: Finding) -> bool:
        """Whether a finding counts. One that is switched off still keeps its program safe."""
        lifts = rule.phase.lifts and bool(finding.edits) and rule.mode is Mode.EAGER
        suppressed = "tfshim:" in source.text and any(
            comments.suppresses(source.lines[line - 1], code)
            for line in _lines_of(source, finding.node)
            for code in _codes_that_stop(rule)
        )
        if isinstance(source, Module):
            if lifts:
                self.lifted[source].add(rule.code)
            if lifts and suppressed:
                self._stay_in_graph.append(source)
            if (lifts or finding.severity is Level.GRAPH) and not source.writable:
                self._outside_the_paths(source)
        if suppressed or not self.project.options.wants(rule.code):
            self._take_effect(source, finding.severity)
            return False
        return True

    def _outside_the_paths(self, module: Module) -> None:
        self._stay_in_graph.append(module)
        for user in self.project.importers[module]:
            line = self.project.imports[user][module]
            current = next((n for n, origin in enumerate(user.origins, 1) if origin == line), 1)
            message = f"{module.path.name} needs graph mode and is not among the paths: migrate them together"
            self._report(user, OUTSIDE_THE_PATHS, Finding(Place(current), message, level=Level.GRAPH))

    def _take_effect(self, source: Source, level: Level) -> None:
        if isinstance(source, Module) and level is Level.GRAPH and not source.graph_mode:
            self._stay_in_graph.append(source)
        if isinstance(source, Module) and level is Level.UNTRACED and not source.untraced:
            for module in self.project.sharing_a_process([source]):
                module.untraced = True

    def _report(self, source: Source, code: str, finding: Finding) -> None:
        self._take_effect(source, finding.severity)
        self.findings[source].append(_placed(source, code, finding))


def _on_each_node(rule: Rule, module: Module) -> Iterator[Finding]:
    for node in module.nodes(*rule.on):
        module.focus = node
        yield from rule.check(module, node)
    module.focus = None


@functools.cache
def _codes_that_stop(rule: Rule) -> set[str]:
    """A line that the user keeps from being modernised is not normalised for it either."""
    later = [each for each in all_rules() if each.phase is Phase.MODERNISE and each.code[:2] == rule.code[:2]]
    return {rule.code, *(each.code for each in later if rule.phase is Phase.NORMALISE)}


def _mode_fits(rule: Rule, module: Module) -> bool:
    return rule.mode is Mode.ANY or module.graph_mode == (rule.mode is Mode.GRAPH)


def _applies(rule: Rule, module: Module) -> bool:
    return _mode_fits(rule, module) and module.mentions(rule.needles)


def _tried(source: Source, groups: Sequence[Sequence[Edit]]) -> tuple[Spliced, ast.Module | None]:
    done = splice(source, groups)
    return done, parse(done.text) if isinstance(source, Module) else None


def _update(module: Module, done: Spliced, tree: ast.Module) -> None:
    """Take the new text, and bring its imports into line with it."""
    read_before, wanted = imports.names_read(module), module.wanted_imports
    module.update(done.text, done.origins)
    module.tree = tree
    orphans = read_before - imports.names_read(module)
    if changes := imports.additions(module, wanted) + imports.removals(module, orphans):
        done = splice(module, [changes])
        module.update(done.text, done.origins)


def _lines_of(source: Source, node: ast.AST | Place) -> set[int]:
    """The lines on which a comment can switch a finding off: its own, and its statement's first and last."""
    lines = {getattr(node, "lineno", 1), getattr(node, "end_lineno", None) or 0}
    if isinstance(source, Module) and isinstance(node, ast.AST) and source.parent(node):
        statement = source.statement_of(node)
        lines = {*lines, statement.lineno, statement.end_lineno or 0}
        if hasattr(statement, "body"):
            lines = {getattr(node, "lineno", 1), statement.lineno}
    return {line for line in lines if 0 < line <= len(source.lines)}


def _placed(source: Source, code: str, finding: Finding) -> Reported:
    node = finding.node
    current = min(getattr(node, "lineno", 1), len(source.lines))
    line = min(source.original_line(current), max(len(source.original_lines) - 1, 1))
    text, written = source.original_lines[line - 1], source.lines[current - 1]
    column, fragment = getattr(node, "col_offset", 0), ""
    if isinstance(source, Module) and isinstance(node, ast.AST) and hasattr(node, "lineno"):
        column = source.offset(current, column) - source.line_starts[current - 1]
        one_line = getattr(node, "end_lineno", current) == current
        fragment = (
            source.source(node) if one_line and not hasattr(node, "body") else written[column:].rstrip()
        )
    if text != written:  # an earlier phase has been at this line
        fragment = fragment.replace(".compat.v1", "")
        head = next((each for each in (fragment, fragment.partition("(")[0]) if each and each in text), "")
        fragment = head or text.strip()
        column = text.index(fragment)
    width = len(fragment) or max(len(text.rstrip()) - column, 1)
    return Reported(
        source.path, line, column + 1, width, code, finding.severity, finding.message, text,
        form=finding.form, record=finding.record,
    )  # fmt: skip


def _key(finding: Reported) -> tuple[object, ...]:
    return finding.line, finding.column, finding.code, finding.message, repr(finding.record)
