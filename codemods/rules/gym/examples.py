"""RLlib's example environments that are gone, or whose task changed under the same name."""

import ast
from collections.abc import Iterator

from codemods.engine import Finding, Module, Phase, edits, rule
from codemods.rules.rllib.example_envs import changed_example

# These took the number of agents, where their successors take a config.
_OF_THE_TESTS = {
    "ray.rllib.tests.test_multi_agent_env.MultiCartpole": "CartPole-v0",
    "ray.rllib.tests.test_multi_agent_env.MultiMountainCar": "MountainCarContinuous-v0",
}
_EXAMPLE = """
from ray.rllib.agents.ppo import PPOTrainer
from ray.rllib.examples.env.multi_agent import MultiAgentCartPole

PPOTrainer(env=MultiAgentCartPole)
"""


@rule("GY104", Phase.MODERNISE, needles=("MultiAgentCartPole", "test_multi_agent_env"), example=_EXAMPLE)
def example_environment(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """On Ray 2 `MultiAgentCartPole` runs CartPole-v1, whose episodes last 500 steps and not 200.

    The class is made from CartPole-v0 again, as RLlib made it. So is `MultiCartpole` of RLlib's tests.
    """
    for node, dotted in module.references:
        call = module.parent(node)
        if task := changed_example(module, dotted):
            change = edits.replace(node, _class_for(module, node, task))
            yield Finding(node, f"this example no longer runs {task}", [change])
        elif dotted in _OF_THE_TESTS and isinstance(call, ast.Call) and call.func is node and call.args:
            made = _class_for(module, node, _OF_THE_TESTS[dotted])
            change = edits.replace(call, made + '({"num_agents": ', call.args[0], "})")
            yield Finding(node, "RLlib's tests are no longer installed", [change])


def _class_for(module: Module, at: ast.AST, task: str) -> str:
    return f'{module.name_for("ray.rllib.env.multi_agent_env.make_multi_agent", at)}("{task}")'
