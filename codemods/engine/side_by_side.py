"""Rewriting the unconnected TensorFlow programs of one project on all cores.

Each worker is a fork that can read the whole project, and rewrites its own share. RLlib finds models,
environments and configs by name, so all that may be RLlib's is one share, and is the first.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from codemods.analysis.module import Module
from codemods.analysis.project import GIVES_TENSORFLOW, Project
from codemods.edit.imports import Imported
from codemods.engine import bystanders, pipeline, workers
from codemods.engine.findings import Reported
from codemods.engine.ledger import Ledger


@dataclass(frozen=True)
class _Rewritten:
    """What the rules made of one module."""

    text: str
    origins: list[int]
    imported: list[Imported]
    graph_mode: bool
    untraced: bool
    findings: list[Reported]
    lifted: set[str]


def rewrite(
    ledger: Ledger, modules: list[Module], progress: pipeline.Progress, in_graph_mode: Sequence[Module]
) -> None:
    shares = _shares(ledger.project, modules, workers.cores())

    def work(number: int) -> list[_Rewritten]:
        own = shares[number]
        seeds = [each for each in own if each in in_graph_mode]
        pipeline.rewrite(ledger, own, progress if own is longest else lambda _share: None, seeds)
        return [
            _Rewritten(
                m.text, m.origins, m.imported, m.graph_mode, m.untraced, ledger.findings[m], ledger.lifted[m]
            )
            for m in own
        ]

    longest = max(shares, key=_size, default=None)
    for share, results in zip(shares, workers.spread(work, range(len(shares)), forked=True), strict=True):
        progress(0)
        for module, result in zip(share, results, strict=True):
            if module.text != result.text:
                module.update(result.text, result.origins)
            module.imported, module.graph_mode, module.untraced = (
                result.imported,
                result.graph_mode,
                result.untraced,
            )
            ledger.findings[module], ledger.lifted[module] = result.findings, result.lifted


def _shares(project: Project, modules: list[Module], number: int) -> list[list[Module]]:
    has_ray = any(bystanders.names_ray(each.original) for each in modules)
    shares: list[set[Module]] = [set() for _ in range(number + 1)]
    sizes = dict.fromkeys(range(1, number + 1), 0)
    for program in sorted(project.connected(), key=_size, reverse=True):
        is_plain = any(each.mentions(GIVES_TENSORFLOW) for each in program)
        if has_ray and (not is_plain or any(bystanders.may_be_rllibs(each.original) for each in program)):
            shares[0].update(program)
        else:
            lightest = min(sizes, key=sizes.__getitem__)
            shares[lightest].update(program)
            sizes[lightest] += _size(program)
    return [own for share in shares if (own := [each for each in modules if each in share])]


def _size(modules: list[Module]) -> int:
    return sum(len(each.original) for each in modules)
