"""What a run has found so far, and what that means for each program's mode."""

import ast
import functools
from collections import defaultdict
from dataclasses import dataclass, field

from codemods.analysis.module import Module
from codemods.analysis.project import Project
from codemods.analysis.source import Source
from codemods.engine import comments, places
from codemods.engine.findings import Finding, Level, Place, Reported
from codemods.engine.rules import Mode, Phase, Rule, all_rules

INTERNAL_ERROR = "IN001"
OUTSIDE_THE_PATHS = "IN002"


@dataclass
class Ledger:
    project: Project
    findings: dict[Source, list[Reported]] = field(default_factory=lambda: defaultdict(list))
    # For each module, the codes of the lifts that changed it, or would have had they been switched on.
    lifted: dict[Module, set[str]] = field(default_factory=lambda: defaultdict(set))
    # Modules that turned out to need graph mode, and whose programs have yet to follow them.
    need_graph: list[Module] = field(default_factory=list)
    # Data files that a rule could not read, with the reason. They stay as they were.
    refused: dict[Source, str] = field(default_factory=dict)

    def report(self, source: Source, code: str, finding: Finding) -> None:
        self.take_effect(source, finding.severity)
        self.findings[source].append(places.placed(source, code, finding))

    def failed(self, rule: Rule, source: Source, where: ast.AST | Place, error: Exception) -> None:
        """Report a fault of our own. One bad file never stops the run."""
        if self.project.options.debug:
            raise error
        level = Level.GRAPH if rule.phase.lifts and not source.graph_mode else Level.MANUAL
        message = f"tfshim's rule {rule.code} failed here ({type(error).__name__}: {str(error)[:120]})"
        self.report(source, INTERNAL_ERROR, Finding(where, message, level=level))

    def take_effect(self, source: Source, level: Level) -> None:
        if isinstance(source, Module) and level is Level.GRAPH and not source.graph_mode:
            self.need_graph.append(source)
        if isinstance(source, Module) and level is Level.UNTRACED and not source.untraced:
            for module in self.project.sharing_a_process([source]):
                module.untraced = True

    def is_wanted(self, source: Source, rule: Rule, finding: Finding) -> bool:
        """Whether a finding counts. One that is switched off still keeps its program safe."""
        lifts = rule.phase.lifts and bool(finding.edits) and rule.mode is Mode.EAGER
        suppressed = "tfshim:" in source.text and any(
            comments.suppresses(source.lines[line - 1], code)
            for line in places.lines_of(source, finding.node)
            for code in _codes_that_stop(rule)
        )
        if isinstance(source, Module):
            if lifts:
                self.lifted[source].add(rule.code)
            if lifts and suppressed:
                self.need_graph.append(source)
            if (lifts or finding.severity is Level.GRAPH) and not source.writable:
                self._outside_the_paths(source)
        if suppressed or not self.project.options.wants(rule.code):
            self.take_effect(source, finding.severity)
            return False
        return True

    def _outside_the_paths(self, module: Module) -> None:
        self.need_graph.append(module)
        for user in self.project.importers[module]:
            line = self.project.imports[user][module]
            current = next((n for n, origin in enumerate(user.origins, 1) if origin == line), 1)
            message = f"{module.path.name} builds a graph and is not among the paths: migrate them together"
            self.report(user, OUTSIDE_THE_PATHS, Finding(Place(current), message, level=Level.GRAPH))


@functools.cache
def _codes_that_stop(rule: Rule) -> set[str]:
    """A line that the user keeps from being modernised is not normalised, nor reported as left over."""
    modern = [
        each for each in all_rules() if each.phase is Phase.MODERNISE and each.code[:2] == rule.code[:2]
    ]
    return {rule.code, *(each.code for each in modern if rule.phase in (Phase.NORMALISE, Phase.FINISH))}
