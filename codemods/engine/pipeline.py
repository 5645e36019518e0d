"""Running the rules over a project, phase by phase, and falling back to graph mode where one asks for it."""

import ast
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from codemods.analysis import programs, stacks, syntax
from codemods.analysis.memo import survey_the_originals
from codemods.analysis.module import Module
from codemods.analysis.source import Source
from codemods.engine import comments, unwritten
from codemods.engine.fallback import Snapshot, about_to_fall, fall_back
from codemods.engine.findings import Place
from codemods.engine.fixing import Found, fix
from codemods.engine.ledger import Ledger, Role
from codemods.engine.rules import Mode, Phase, Rule, rules_for
from codemods.project import requirements
from codemods.refused import Refused

# Findings that collide are tried again on the new text, this many times at most.
ROUNDS = 12

Progress = Callable[[float], None]


def run(ledger: Ledger, in_graph_mode: Collection[Path], progress: Progress) -> None:
    """Afterwards each file's `text` is the result, and the ledger has its findings."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 10_000))
    project = ledger.project
    modules = project.parsed_modules
    # Loading them also registers their surveys.
    for rule in rules_for(project):
        if project.options.ray in rule.targets:
            ledger.rules[rule.phase, rule.reach].append(rule)
    survey_the_originals(project)
    ledger.need_graph.update((module, None) for module in modules if module.path in in_graph_mode)
    _rewrite(ledger, modules, progress)
    for module in modules:
        _report_open_todos(ledger, module)
    left = (source for source, found in ledger.findings.items() if any(f.level.leaves_work for f in found))
    project.unfinished = {*left, *project.unparsed, *(m for m in project.unwritten if m in ledger.edited)}
    leading = list(filter(stacks.depends_on_the_target, project.modules))
    # The lists of requirements come last, since what they may ask for depends on what is unfinished.
    setup_scripts = [module for module in modules if module.writable and requirements.lists_them(module.path)]
    for file in sorted(
        [*project.data_files, *setup_scripts], key=lambda file: requirements.may_list_them(file.path)
    ):
        if not isinstance(file, Module):
            file.graph_mode = any(module.graph_mode for module in leading)
            file.untraced = any(module.untraced for module in leading)
        _data_file(ledger, file)
        if any(finding.level.leaves_work for finding in ledger.findings[file]):
            project.unfinished.add(file)
    for source in [*project.modules, *project.data_files]:
        found = ledger.findings[source]
        distinct = {(f.line, f.column, f.code, f.message): f for f in found}
        ledger.findings[source] = list(distinct.values())


def _report_open_todos(ledger: Ledger, module: Module) -> None:
    reported = {finding.code for finding in ledger.findings[module] if finding.level.leaves_work}
    for code in comments.UNTIL_DELETED if module.writable else ():
        if code not in reported and module.project.options.wants(code):
            for finding in comments.open_todos(module, code):
                ledger.report(module, code, finding)


def _rewrite(ledger: Ledger, modules: list[Module], progress: Progress) -> None:
    _phase(ledger, Phase.NORMALISE, modules, progress)
    normalised = {
        module: Snapshot(module.text, module.origins, len(ledger.findings[module])) for module in modules
    }
    fall_back(ledger, normalised)
    pending = modules
    while pending:
        active, pending = pending, []
        for phase in list(Phase)[1:-1]:
            waiting = active
            while waiting:
                _phase(ledger, phase, waiting, progress)
                fallen = fall_back(ledger, normalised)
                active = [module for module in active if module not in fallen]
                pending += [module for module in fallen if module in normalised]
                waiting = _freed(ledger, fallen, active) if fallen and phase.lifts else []
    for module, role in ledger.roles.items():
        if role is Role.SHARED and not module.graph_mode:
            module.enter_graph_mode()  # so that it gets no import that switches eager execution on
    _phase(ledger, Phase.SHIM, modules, progress)
    unwritten.report(ledger, modules)


def _freed(ledger: Ledger, fallen: Iterable[Module], active: list[Module]) -> list[Module]:
    """The eager programs that share modules with graph programs. Without those a lift may now succeed."""
    shared = [module for module in ledger.project.loaded_with(*fallen) if not module.graph_mode]
    freed = set(programs.sharing_a_process(ledger.project, shared))
    return [module for module in active if module in freed and not module.graph_mode]


def _data_file(ledger: Ledger, file: Source) -> None:
    for rule in (rule for phase in Phase for rule in ledger.rules[phase, "data"]):
        for number in range(ROUNDS if file.search(rule.needles) else 0):
            try:
                found = [(rule, finding) for finding in rule.check(file)]
            except Refused as why:
                ledger.refused[file] = str(why)
                return
            except Exception as error:
                ledger.failed(rule, file, Place(1), error)
                break
            if not fix(ledger, file, found, number == ROUNDS - 1):
                break


def _phase(ledger: Ledger, phase: Phase, modules: list[Module], progress: Progress) -> None:
    for number in range(ROUNDS):
        if not modules:
            return
        texts = {module: module.text for module in modules}
        modules = _round(ledger, phase, modules, number == ROUNDS - 1, progress)
        syntax.forget_walks()
        ledger.project.forget_names_from(
            [module for module, text in texts.items() if module.text is not text]
        )
        if modules and ledger.need_graph and phase is not Phase.NORMALISE:
            falling = about_to_fall(ledger)
            modules = [module for module in modules if module.graph_mode or module not in falling]


def _round(
    ledger: Ledger, phase: Phase, modules: list[Module], last: bool, progress: Progress
) -> list[Module]:
    """Run a phase's rules once. Gives the modules with findings that have to wait for another round."""
    ledger.project.active = modules
    found = _project_findings(ledger, phase, modules)
    rules = ledger.rules[phase, "node"]
    for done, module in enumerate(modules):
        for rule in rules:
            if _fits(rule, module) and module.search(rule.needles):
                found[module] += _node_findings(ledger, rule, module)
        progress((phase - 1 + done / len(modules)) / len(Phase))
    # No text changes until every rule has looked: they read each other's modules.
    return [module for module in modules if found[module] and fix(ledger, module, found[module], last)]


def _project_findings(ledger: Ledger, phase: Phase, modules: list[Module]) -> dict[Module, list[Found]]:
    found: dict[Module, list[Found]] = defaultdict(list)
    for rule in ledger.rules[phase, "project"]:
        concerned = (module for module in modules if _fits(rule, module) and module.search(rule.needles))
        if (first := next(concerned, None)) is None:
            continue
        try:
            pairs = list(rule.check(ledger.project))
        except Exception as error:
            pairs = []
            for module in (first, *concerned):
                ledger.failed(rule, module, Place(1), error)
        for module, finding in pairs:
            if _fits(rule, module):
                found[module].append((rule, finding))
            elif (
                rule.lifts
                and ledger.roles.get(module) is Role.SHARED
                and ledger.is_wanted(module, rule, finding)
            ):
                ledger.report(module, rule.code, finding)
    return found


def _node_findings(ledger: Ledger, rule: Rule, module: Module) -> list[Found]:
    found = []
    node: ast.AST | Place = Place(1)
    try:
        for node in module.nodes(*rule.on):
            module.focus = node
            for finding in rule.check(module, node):
                found.append((rule, finding))
    except Exception as error:
        ledger.failed(rule, module, node, error)
        found = []
    module.focus = None
    return found


def _fits(rule: Rule, module: Module) -> bool:
    return rule.mode is Mode.ANY or module.graph_mode == (rule.mode is Mode.GRAPH)
