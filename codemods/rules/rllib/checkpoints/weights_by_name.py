import ast

from codemods.analysis.refs import calls_spelled
from codemods.analysis.syntax import is_super, receiver, walk
from codemods.analysis.versions.clues import Clue, data_showing, showing
from codemods.analysis.versions.ray import source_ray
from codemods.engine import Finding, Level, Mode, Module, Phase, Project, project_rule
from codemods.rules.rllib.checkpoints.owners import holds_policies, is_owner, made_by
from codemods.rules.rllib.checkpoints.uses import CheckpointUse, state_use_of, use_of
from codemods.rules.rllib.common import Found
from codemods.rules.rllib.programs import is_in_rllib_program
from codemods.rules.rllib.rewrites import wrap
from tfshim.tables.rllib_keys import TORCH_BY_DEFAULT

_BY_NAME = "tfshim.weights.by_name"
_METHODS = ("get_weights", "set_weights", "get_state", "set_state")
_ASKS_FOR_EAGER = Clue(strings="tf2 tfe", settings="eager=True")
_ASKS_FOR_GRAPH = Clue(strings="tf")
_ASKS_FOR_TORCH = Clue(strings="torch", settings="use_pytorch=True")

_EXAMPLE = """
from ray.rllib.agents.ppo import PPOTrainer

trainer = PPOTrainer(env="CartPole-v0", config={"framework": "tf"})
kernel = trainer.get_policy().get_weights()["default_policy/fc_1/kernel"]
"""


@project_rule("RW101", Phase.MODERNISE, needles=_METHODS, mode=Mode.EAGER, example=_EXAMPLE)
def weights_by_name(project: Project) -> Found:
    """Keep a policy's weights a dict by variable name.

    In graph mode `get_weights()` and `get_state()["weights"]` are dicts by name, and `set_weights` takes
    one. An eager policy gives a bare list, without DQN's target network, and takes nothing else.
    `tfshim.weights.by_name(policy)` has the same four methods with graph mode's names. Weights that only
    travel from one of RLlib's methods to another are left as they are.
    """
    modules = list(filter(is_in_rllib_program, project.active))
    calls = [
        (module, call) for module, call in calls_spelled(modules, *_METHODS) if receiver(call, *_METHODS)
    ]
    if not calls:
        return
    needed = CheckpointUse.UNKNOWN if _was_graph_mode(project, calls[0][0]) else CheckpointUse.BY_NAME
    getters = [(module, call) for module, call in calls if _gets_names(module, call, needed)]
    names_travel = bool(getters) or needed is CheckpointUse.UNKNOWN
    setters = [(module, call) for module, call in calls if _sets_names(module, call, names_travel)]
    for module, call in getters + setters:
        yield module, _wrapped(module, call)
    for module in modules if getters else ():
        for call in module.nodes(ast.Call):
            if _sends_names(module, call, getters):
                message = (
                    "a remote worker takes no dict by name: call set_weights on the local one, then sync"
                )
                yield module, Finding(call, message)


def _was_graph_mode(project: Project, module: Module) -> bool:
    """Only then are weights that go out of sight known to have been a dict."""
    if _says(project, _ASKS_FOR_EAGER):
        return False
    by_default = source_ray(module) < TORCH_BY_DEFAULT and not _says(project, _ASKS_FOR_TORCH)
    return by_default or _says(project, _ASKS_FOR_GRAPH)


def _says(project: Project, clue: Clue) -> bool:
    return bool(showing(project, clue) or data_showing(project, clue))


def _gets_names(module: Module, call: ast.Call, needed: CheckpointUse) -> bool:
    if subject := receiver(call, "get_weights"):
        use = use_of(module, call, above=int(holds_policies(module, subject)))
    elif subject := receiver(call, "get_state"):
        use = state_use_of(module, call)
        if use is CheckpointUse.UNKNOWN and holds_policies(module, subject):
            return False
    else:
        return False
    owner = is_owner(module, subject)
    return (use is CheckpointUse.BY_NAME and owner is not False) or (
        use >= needed and bool(owner) and not is_super(subject)
    )


def _sets_names(module: Module, call: ast.Call, names_travel: bool) -> bool:
    subject = receiver(call, "set_weights", "set_state")
    given = [*call.args, *(keyword.value for keyword in call.keywords)][:1]
    if subject is None or not given or is_super(subject):
        return False
    if receiver(call, "set_state") and holds_policies(module, subject):
        return False
    owner = is_owner(module, subject)
    if any(isinstance(value, ast.Dict | ast.DictComp) for value in made_by(module, given[0])):
        per_policy = holds_policies(module, subject) or receiver(call, "set_state") is not None
        return owner is not False and (names_travel or not per_policy)
    direct = receiver(given[0], "get_weights", "get_state") or isinstance(given[0], ast.List | ast.ListComp)
    return bool(owner) and names_travel and not direct


def _sends_names(module: Module, call: ast.Call, getters: list[tuple[Module, ast.Call]]) -> bool:
    method = receiver(call, "remote")
    if not (isinstance(method, ast.Attribute) and method.attr == "set_weights" and call.args):
        return False
    values = made_by(module, call.args[0])
    return any((module, node) in getters for value in values for node in walk(value))


def _wrapped(module: Module, call: ast.Call) -> Finding:
    assert isinstance(call.func, ast.Attribute)
    subject, method = call.func.value, call.func.attr
    if is_super(subject):
        message = f"an eager policy's {method}() gives a list; tfshim.weights.get(self) gives the names"
        return Finding(call, message, level=Level.MANUAL)
    edit = wrap(module, subject, _BY_NAME)
    return Finding(call, f"{method}() used names in graph mode; an eager policy has only a list", [edit])
