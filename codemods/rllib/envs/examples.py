"""RLlib's example environments whose task changed under the same name."""

import ast
from collections.abc import Iterator

from codemods.engine import Finding, Module, Phase, edits, rule
from codemods.rllib.source import source_ray

_OLD_TASKS = {"ray.rllib.examples.env.multi_agent.MultiAgentCartPole": "CartPole-v0"}
_EXAMPLE = """
from ray.rllib.agents.ppo import PPOTrainer
from ray.rllib.examples.env.multi_agent import MultiAgentCartPole

PPOTrainer(env=MultiAgentCartPole)
"""


def changed_example(module: Module, dotted: str) -> str | None:
    """The gym environment that an example was made of, if the target makes it of another."""
    changed = dotted in _OLD_TASKS and module.project.options.ray != "1.13" and source_ray(module) < (2, 2)
    return _OLD_TASKS[dotted] if changed else None


@rule("GY104", Phase.MODERNISE, needles=("MultiAgentCartPole",), targets=("2.9", "2.61"), example=_EXAMPLE)
def example_environment(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """`MultiAgentCartPole` now runs CartPole-v1, whose episodes last 500 steps and not 200.

    The class is made from CartPole-v0 again, as RLlib made it.
    """
    for node, dotted in module.references:
        if task := changed_example(module, dotted):
            make = module.name_for("ray.rllib.env.multi_agent_env.make_multi_agent", node)
            yield Finding(
                node, f"this example no longer runs {task}", [edits.replace(node, f'{make}("{task}")')]
            )
