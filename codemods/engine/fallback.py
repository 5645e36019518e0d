"""Taking the programs that need graph mode back to their normalised text, and leaving the others eager."""

from dataclasses import dataclass

from codemods.analysis import programs
from codemods.analysis.module import Module
from codemods.engine import unwritten
from codemods.engine.findings import Level
from codemods.engine.ledger import Ledger, Role


@dataclass(frozen=True)
class Snapshot:
    """A module once it is normalised, which is all that graph mode needs."""

    text: str
    origins: list[int]
    findings: int


def fall_back(ledger: Ledger, normalised: dict[Module, Snapshot]) -> dict[Module, None]:
    """Put into graph mode what has turned out to need it, and give those modules."""
    ledger.need_graph.update(dict.fromkeys(unwritten.in_the_way(ledger)))
    ledger.roles.update(roles := _roles(ledger))
    fallen = [module for module, role in roles.items() if not module.graph_mode and _follows(module, role)]
    for module in fallen:
        module.enter_graph_mode()
        if snapshot := normalised.get(module):
            if snapshot.text != module.text:
                module.update(snapshot.text, snapshot.origins)
            findings = ledger.findings[module]
            since = findings[snapshot.findings :]
            findings[snapshot.findings :] = [finding for finding in since if finding.level is Level.GRAPH]
    ledger.project.forget_names_from(fallen)
    return dict.fromkeys(fallen)


def about_to_fall(ledger: Ledger) -> set[Module]:
    return {module for module, role in _roles(ledger).items() if _follows(module, role)}


def _roles(ledger: Ledger) -> dict[Module, Role]:
    def is_tied(module: Module, in_a_rewritten_program: bool) -> bool:
        if ledger.lifts_of(module):
            return True
        # Code that is fine as it stands does not follow a script that the run leaves alone.
        is_ours_to_decide = in_a_rewritten_program or ledger.is_made_eager(module)
        return is_ours_to_decide and not programs.works_in_both_modes(module)

    if not ledger.need_graph:
        return {}
    found = programs.graph_programs(ledger.project, ledger.need_graph, is_tied)
    return (
        dict.fromkeys(found.tied, Role.TIED)
        | dict.fromkeys(found.loaded, Role.LOADED)
        | dict.fromkeys(found.shared, Role.SHARED)
    )


def _follows(module: Module, role: Role) -> bool:
    """Shared settings must not ask for eager execution, so they follow the programs in graph mode."""
    return role is not Role.SHARED or not programs.has_a_mode(module)
