"""What took the place of a module, name, attribute, keyword or config key that an error misses.

Each is written into a small legacy program, which is then migrated. So the answer is that of the rules and
their tables, and no second table can fall behind them.
"""

import difflib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from codemods.engine import Level, Options, migration
from tfshim.cli.logs import Failure
from tfshim.tables import tensorflow_api
from tfshim.tables.rllib_keys import MOVED, REMOVED, algorithm_named
from tfshim.tables.tensorflow_names import belongs_to_a_graph, row_of, rows, why_graph_only

_LIBRARIES = ("tensorflow", "keras", "numpy", "ray", "gym")
_TF, _TUNE = "import tensorflow as tf", "from ray import tune"
_TRAINER = "from ray.rllib.agents.ppo import PPOTrainer\ntrainer = PPOTrainer(env='CartPole-v0')"
_ENV = f"import gym\n{_TRAINER}\nenv = gym.make('CartPole-v0')"
_CALLBACK = """from ray.rllib.agents.callbacks import DefaultCallbacks
class Callbacks(DefaultCallbacks):
 def on_episode_step(self, *, worker, episode, **kwargs):"""
_MODEL = """from ray.rllib.models.tf.tf_modelv2 import TFModelV2
class Model(TFModelV2):
 def custom_loss(self, policy_loss, batch):"""
_BUILDER = "from ray.rllib.algorithms.ppo import PPOConfig\nconfig = PPOConfig()"
_KERAS_MODEL = f"{_TF}\nmodel = tf.keras.Sequential()"
# For the classes that errors name: code that makes one, and how the code after it refers to that.
_OBJECTS = (
    (r"\w*Config", _BUILDER, "config"),
    (r"\w*Policy\w*|eager_policy_cls", _TRAINER, "trainer.get_policy()"),
    (r"WorkerSet|EnvRunnerGroup", _TRAINER, "trainer.workers"),
    (r"RolloutWorker", _TRAINER, "trainer.workers.local_worker()"),
    (r"\w*Episode\w*", _CALLBACK, "  episode"),
    (r"\w*Batch", _MODEL, "  batch"),
    (r"\w*Analysis", f"{_TUNE}\nanalysis = tune.run('PPO')", "analysis"),
    (r"Generator|numpy\.random\._generator\.Generator", _ENV, "env.np_random"),
    (r"Sequential|Functional|Model", _KERAS_MODEL, "model"),
    (r"\w*(Env|Wrapper|Checker|Enforcing|TimeLimit)\w*", _ENV, "env"),
    (r"\w*(Net|Network|Model)\w*", _MODEL, "  self"),
    (r"ModelCatalog", "from ray.rllib.models import ModelCatalog", "ModelCatalog"),
)
# The same for functions whose keywords are refused. TensorFlow's and Keras's are looked up by name.
_FUNCTIONS = {
    "init": ("import ray.rllib", "ray.init("),
    "run": (_TUNE, "tune.run('PPO', "),
    "run_experiments": (_TUNE, "tune.run_experiments({}, "),
    "RolloutWorker": (
        "from ray.rllib.evaluation import RolloutWorker",
        "RolloutWorker(env_creator=make, policy=policy, ",
    ),
    "remote": ("import ray.rllib", "ray.remote("),
    "add_time_dimension": (
        "from ray.rllib.policy.rnn_sequencing import add_time_dimension",
        "add_time_dimension(x, ",
    ),
    "render": (_ENV, "env.render("),
}
# Where those are looked for, and what a call has before its keywords.
_PACKAGES = {
    **dict.fromkeys(("", "nn", "math", "image", "keras.layers"), "x, "),
    **dict.fromkeys(("keras.optimizers", "keras.models"), ""),
}
# An inner module of Keras has no successor, but what it held does. This shows that by one member.
_KERAS_MEMBERS = {"layers": "Dense", "engine": "Layer", "utils": "to_categorical"}
_OF_THE_MODEL = ("custom_options", "custom_preprocessor", "lstm_", "squash_")
_Q = "['\"`‘’]?"
_MODULE = re.compile(rf"No module named {_Q}([\w.]+)")
_IMPORT = re.compile(rf"cannot import name {_Q}(\w+){_Q}(?: from {_Q}([\w.]+))?")
_MEMBER = re.compile(rf"module {_Q}([\w.]+){_Q} has no attribute {_Q}(\w+)")
_REMOVED = re.compile(r"`((?:np|tf)\.[\w.]+)` (?:was removed|is not available)")
_ATTRIBUTE = re.compile(rf"{_Q}([\w.]+){_Q} (?:object )?has no attribute {_Q}(\w+)")
_KEYWORD = re.compile(rf"([\w.]+)\(\) got an unexpected keyword argument {_Q}(\w+)")
_KERAS_KEYWORD = re.compile(
    rf"(?:passed to (\w+)|not recognized|Keyword argument not understood|Invalid option keyword)\W*{_Q}(\w+)"
)
_KEY = re.compile(
    r"(?:Unknown config parameter|KeyError:|stopping criteria|specified metric\(?s?\)?)\W*([\w/]+)"
)
_DEPRECATED = re.compile(r"[`'\"]([^`'\"]*(?:\[['\"]\w+['\"]\])*)[`'\"]? (?:has been|is) deprecated")
# Names that TensorFlow and Keras give their own modules in errors.
_INNER_NAMES = (
    (r"^tensorflow(_core)?(\._api\.v[12])?", "tensorflow"),
    (r"^(tf_)?keras\.(api\.)?(_tf_keras|_v[12])\.keras", "tensorflow.keras"),
    (r"^(tf_)?keras\.(api|src)\b", "keras"),
    (r"^gymnasium", "gym"),
    (r"^np\b", "numpy"),
    (r"^tf\b", "tensorflow"),
)
_FOLDER = Path("/explained")
_OLD_PINS = b"tensorflow==1.15.0\n"
# These rules speak of the probe as a whole.
_GENERAL = ("GR", "IN", "PIN", "SH", "RL213", "TF301", "TF303", "TF304")


@dataclass(frozen=True)
class Probe:
    """A legacy program whose `code`, after some `setup`, has the `word` that an error misses."""

    subject: str
    word: str
    setup: str
    code: str


@dataclass(frozen=True)
class Successor:
    subject: str
    # What each rule says about it, after the rule's code.
    reasons: list[str]
    # The line that has it, before and after, where that tells more.
    rewrite: tuple[str, str] | None
    # Whether `migrate` makes the change.
    is_automatic: bool


def successor(failure: Failure, ray: str) -> Successor | None:
    """From the first way to read the error for which a rule has a fix, or else something to say."""
    first = None
    for probe in _probes(failure):
        answer = _from_the_table(probe) or _migrated(probe, ray)
        if answer and answer.is_automatic:
            return answer
        first = first or answer
    return first


def _probes(failure: Failure) -> Iterator[Probe]:
    message, last_line = failure.message, failure.code[-1] if failure.code else ""
    imported = re.search(r"\bfrom ([\w.]+) import \(?\s*(\w+)|\bimport ([\w.]+)", last_line)
    if found := _MODULE.search(message):
        whole = ".".join(filter(None, imported.groups())) if imported else ""
        if whole.startswith(found[1]):
            yield from _names(whole)
        yield from _names(found[1])
    elif found := _IMPORT.search(message):
        yield from _names(f"{found[2] or (imported and imported[1])}.{found[1]}")
    elif found := _MEMBER.search(message):
        if rest := re.search(rf"\.{found[2]}((?:\.\w+)+)", last_line):
            yield from _names(f"{found[1]}.{found[2]}{rest[1]}")
        yield from _names(f"{found[1]}.{found[2]}")
    elif found := _REMOVED.search(message):
        yield from _names(found[1])
    elif found := _ATTRIBUTE.search(message):
        yield from _attributes(found[1], found[2])
    elif found := _KEYWORD.search(message):
        yield from _keywords(found[1], found[2], failure)
    elif found := _KERAS_KEYWORD.search(message):
        yield from _keywords(found[1] or "__init__", found[2], failure)
    elif found := _KEY.search(message):
        yield from _keys(found[1], is_read="Unknown config" not in message)
    elif (found := _DEPRECATED.search(message)) and (words := re.findall(r"\w+", found[1])):
        yield from _names(found[1])
        for owner in (*words[-2:-1], "PPO", "AlgorithmConfig"):
            yield from _attributes(owner, words[-1])
        yield from _keys(words[-1], is_read=False)


def _names(dotted: str) -> Iterator[Probe]:
    for inner, public in _INNER_NAMES:
        dotted = re.sub(inner, public, dotted)
    top, _, rest = dotted.partition(".")
    package, _, name = dotted.rpartition(".")
    if top not in _LIBRARIES or not all(map(str.isidentifier, dotted.split("."))):
        return
    if top == "numpy" and rest:
        yield Probe(dotted, name, f"{_TF}\nimport numpy as np", f"print(np.{rest})")
    elif top == "tensorflow" and rest and not rest.startswith("python."):
        if rest != "contrib":
            yield Probe(dotted, name, _TF, f"print(tf.{rest}(x))")
    else:
        setup = "import ray.rllib" if top == "gym" else ""
        in_keras = re.fullmatch(r"(?:tensorflow\.python\.)?keras\.(\w+)(?:\.[a-z_]+)*", dotted)
        if in_keras and in_keras[1] in _KERAS_MEMBERS:
            member = _KERAS_MEMBERS[in_keras[1]]
            yield Probe(dotted, name, "", f"from {dotted} import {member}\nprint({member})")
        statement = f"from {package} import {name}" if package else f"import {name}"
        yield from (Probe(dotted, name, setup, f"{statement}\nprint({name}{use})") for use in ("", "(x)"))


def _attributes(cls: str, name: str) -> Iterator[Probe]:
    owners = [(setup, owner) for pattern, setup, owner in _OBJECTS if re.fullmatch(pattern, cls)]
    if (algorithm_named(cls) and not owners) or re.search(r"Trainer$|^Algorithm$", cls):
        owners.append((_TRAINER, "trainer"))
    for setup, owner in owners:
        indent = owner.removesuffix(owner.lstrip())
        for use in ("", "(x)", "()", ".run(x)", "[x]"):
            yield Probe(f"{cls}.{name}", name, setup, f"{indent}y = {owner.lstrip()}.{name}{use}")


def _keywords(function: str, keyword: str, failure: Failure) -> Iterator[Probe]:
    """An error may name a wrapper or `__init__`. The traceback then shows what was called."""
    calls = (re.findall(r"(\w+)\(", line) for line in reversed(failure.code) if keyword in line)
    named = [part.removesuffix("_v2") for part in function.split(".") if part != "__init__"]
    for name in dict.fromkeys([*reversed(named), *(call for found in calls for call in found)]):
        openings = [_FUNCTIONS[name]] if name in _FUNCTIONS else []
        if algorithm_named(name) or name == "Algorithm":
            openings.append((_TRAINER, "PPOTrainer("))
        if not named[1:] or named[0].endswith("Config"):
            openings.append((_BUILDER, f"config.{name}("))
        for package, first in _PACKAGES.items():
            if name in tensorflow_api.members(package):
                openings.append((_TF, ".".join(filter(None, ["tf", package, name])) + f"({first}"))
        for setup, opening in openings:
            yield Probe(f"{name}({keyword}=...)", keyword, setup, f"y = {opening}{keyword}=value)")
    if keyword in ("lr", "decay"):
        yield Probe(
            f"an optimizer's {keyword}", keyword, _TF, f"y = tf.keras.optimizers.Adam({keyword}=value)"
        )


def _keys(key: str, is_read: bool) -> Iterator[Probe]:
    if is_read:
        yield Probe(f'the result\'s "{key}"', key, _TRAINER, f'y = trainer.train()["{key}"]')
        yield Probe(f'the config\'s "{key}"', key, _TRAINER, f'y = trainer.config["{key}"]')
        return
    old_keys = [*(moved.old for moved in MOVED), *(removed.key for removed in REMOVED)]
    if not any(key == old.rpartition(".")[2] for old in old_keys):
        return
    config = f'{{"model": {{"{key}": 7}}}}' if key.startswith(_OF_THE_MODEL) else f'{{"{key}": 7}}'
    for algorithm in ("DQN", "PPO", "IMPALA"):
        yield Probe(f'the config key "{key}"', key, _TUNE, f'tune.run("{algorithm}", config={config})')


def _from_the_table(probe: Probe) -> Successor | None:
    """What becomes of the parts of a graph depends on the program around them, which a probe lacks."""
    name = tensorflow_api.short_name(probe.subject) if probe.setup == _TF else None
    if name is None:
        return None
    if belongs_to_a_graph(legacy := f"tensorflow.compat.v1.{name}"):
        why = why_graph_only(legacy) or "it is there for a graph"
        reasons = [
            f"GR101 eager code has no use for tf.{name}, since {why}: the graph is lifted into functions",
            f"TF101 a program that stays in graph mode says tf.compat.v1.{name}",
        ]
        return Successor(probe.subject, reasons, None, True)
    inside = [row.stand_in for known, row in rows().items() if known.startswith(f"{name}.") and row.stand_in]
    packages = Counter(stand_in.rpartition(".")[0] for stand_in in inside if name.startswith("contrib."))
    if stand_in := row_of(probe.subject).stand_in or max(packages, key=packages.__getitem__, default=None):
        return Successor(
            probe.subject, [f"TF209 {stand_in} takes its place, with the same numbers"], None, True
        )
    return None


def _migrated(probe: Probe, ray: str) -> Successor | None:
    """None unless a rule fires on the probe's code because of the very word that is missing."""
    setup = probe.setup + "\n"
    script, before = _FOLDER / "probe.py", f"{setup}{probe.code}\n"
    files = {script: before.encode(), _FOLDER / "requirements.txt": _OLD_PINS}
    options = Options(ray=ray, from_ray="2.2" if probe.setup == _BUILDER and ray != "1.13" else "0.8.5")
    outcome = migration.migrate(files, options, _FOLDER)
    particular = [finding for finding in outcome.findings if not finding.code.startswith(_GENERAL)]
    findings = [
        finding
        for finding in migration.without_first_steps(particular)
        if finding.path == script and finding.line > setup.count("\n")
    ]
    after = next((change.new_text for change in outcome.changes if change.path == script), before)
    rewrite = _rewrite(before, after, probe.code.split("\n")[0])
    word = re.compile(rf"\b{re.escape(probe.word)}\b")
    is_about_it = (rewrite and not word.search(rewrite[1])) or probe.subject.startswith(_LIBRARIES)
    findings = [finding for finding in findings if word.search(finding.message)] or (
        findings if is_about_it else []
    )
    if not findings:
        return None
    reasons = list(dict.fromkeys(f"{finding.code} {finding.message}" for finding in findings))
    is_automatic = all(finding.level not in (Level.MANUAL, Level.BLOCKED) for finding in findings)
    # A config comes out with all its defaults, and an import with no use of it may name a package.
    tells_more = rewrite and "upgrade_config" not in rewrite[1] and _is_in_keras(rewrite[1])
    return Successor(probe.subject, reasons, rewrite if tells_more else None, is_automatic)


def _rewrite(before: str, after: str, line: str) -> tuple[str, str] | None:
    """The line's import or expression, and the new one that is most like it."""
    new = [re.sub(r"\s*# .*", "", written) for written in after.splitlines()]
    is_import = "import " in line
    added = [
        written
        for written in new
        if written not in before.split("\n") and ("import " in written) == is_import
    ]
    closest = [] if line in new else difflib.get_close_matches(line, added, n=1, cutoff=0.4)
    return (_bare(line), _bare(closest[0])) if closest else None


def _bare(line: str) -> str:
    return re.sub(r"^y = (.*)|^print\((.*)\)$", r"\1\2", line.strip())


def _is_in_keras(line: str) -> bool:
    """False for an import from Keras of what it does not have."""
    imported = re.fullmatch(r"from tensorflow\.(keras[\w.]*) import (\w+)", line)
    return not imported or tensorflow_api.exists(".".join(imported.groups()))
