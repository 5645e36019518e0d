"""Sharing one round of a phase among the cores.

Each fork starts from the whole project as it stands and works on its share of the modules, which is what
one process does too: within a round, no rule sees another's edits.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass

from codemods.engine.findings import Level, Reported
from codemods.engine.ledger import Ledger
from codemods.engine.module import Module

# Below this much text for each core, parsing the results again costs more than the forks save.
CHARACTERS_PER_CORE = 2_000_000

# Works on some modules, and gives those that need another round.
Work = Callable[[list[Module]], list[Module]]
_inherited: list[tuple[Ledger, Work, list[list[Module]]]] = []


@dataclass(frozen=True)
class _News:
    """What a fork did to one module."""

    text: tuple[str, list[int]] | None
    findings: list[Reported]
    lifted: set[str]
    needs_graph: bool
    untraced: bool
    again: bool


def shared(ledger: Ledger, work: Work, modules: list[Module]) -> list[Module]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    forks = min(cores, sum(len(module.text) for module in modules) // CHARACTERS_PER_CORE)
    if forks < 2 or not hasattr(os, "fork"):
        return work(modules)
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    by_size = sorted(modules, key=lambda module: len(module.text))
    _inherited[:] = [(ledger, work, [by_size[share::forks] for share in range(forks)])]
    # One pool for each share, so that no fork takes a second share and meets its own edits.
    pools = [ProcessPoolExecutor(1, multiprocessing.get_context("fork")) for _ in range(forks)]
    try:
        futures = [pool.submit(_in_a_fork, share) for share, pool in enumerate(pools)]
        results = [future.result() for future in futures]
    finally:
        for pool in pools:
            pool.shutdown()
        _inherited.clear()
    again = {module for result in results for module in _take(ledger, result)}
    return [module for module in modules if module in again]


def _in_a_fork(share: int) -> list[_News]:
    ledger, work, shares = _inherited[0]
    before = [(module, module.text, len(ledger.findings[module])) for module in ledger.project.modules]
    again = set(work(shares[share]))
    need_graph = set(ledger.need_graph)
    return [
        _News(
            None if module.text is text else (module.text, module.origins),
            ledger.findings[module][count:],
            ledger.lifted[module],
            module in need_graph,
            module.untraced,
            module in again,
        )
        for module, text, count in before
    ]


def _take(ledger: Ledger, result: list[_News]) -> list[Module]:
    pairs = list(zip(ledger.project.modules, result, strict=False))
    for module, news in pairs:
        if news.text:
            module.update(*news.text)
        ledger.findings[module] += news.findings
        ledger.lifted[module] |= news.lifted
        module.untraced |= news.untraced
        if news.needs_graph:
            ledger.take_effect(module, Level.GRAPH)
    return [module for module, news in pairs if news.again]
