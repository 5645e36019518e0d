"""Rewriting the unconnected programs of one project on all cores.

Each worker is a fork that can read the whole project, and rewrites its own share.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from codemods.analysis.imports import Imported
from codemods.analysis.module import Module
from codemods.analysis.project import Project
from codemods.engine import pipeline, workers
from codemods.engine.findings import Reported
from codemods.engine.ledger import Ledger, Role
from codemods.engine.rules import Rule
from codemods.project import triage


@dataclass(frozen=True)
class _Rewritten:
    """What the rules made of one module."""

    text: str
    origins: list[int]
    imported: list[Imported]
    graph_mode: bool
    untraced: bool
    findings: list[Reported]
    edited_by: set[Rule]
    role: Role | None


def rewrite(
    ledger: Ledger, modules: list[Module], progress: pipeline.Progress, in_graph_mode: Sequence[Module]
) -> None:
    shares = _shares(ledger.project, modules, workers.cores())

    def work(number: int) -> list[_Rewritten]:
        own = shares[number]
        seeds = [module for module in own if module in in_graph_mode]
        pipeline.rewrite(ledger, own, progress if own is longest else lambda _share: None, seeds)
        return [_result(ledger, module) for module in own]

    longest = max(shares, key=_size, default=None)
    for share, results in zip(shares, workers.spread(work, range(len(shares)), forked=True), strict=True):
        progress(0)
        for module, result in zip(share, results, strict=True):
            _take(ledger, module, result)


def _result(ledger: Ledger, module: Module) -> _Rewritten:
    return _Rewritten(
        module.text,
        module.origins,
        module.imported,
        module.graph_mode,
        module.untraced,
        ledger.findings[module],
        ledger.edited.get(module, set()),
        ledger.roles.get(module),
    )


def _take(ledger: Ledger, module: Module, result: _Rewritten) -> None:
    if module.text != result.text:
        module.update(result.text, result.origins)
    module.imported = result.imported
    module.graph_mode = result.graph_mode
    module.untraced = result.untraced
    ledger.findings[module] = result.findings
    if result.edited_by:
        ledger.edited[module] = result.edited_by
    if result.role:
        ledger.roles[module] = result.role


def _shares(project: Project, modules: list[Module], number: int) -> list[list[Module]]:
    together, apart = triage.inseparable_groups(project)
    shares: list[set[Module]] = [set() for _ in range(number)]
    sizes = [0] * number
    for group in sorted(apart, key=_size, reverse=True):
        lightest = sizes.index(min(sizes))
        shares[lightest].update(group)
        sizes[lightest] += _size(group)
    in_order = ([module for module in modules if module in share] for share in [set(together), *shares])
    return list(filter(None, in_order))


def _size(modules: list[Module]) -> int:
    return sum(len(module.original) for module in modules)
