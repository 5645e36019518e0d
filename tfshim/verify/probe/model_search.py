"""Has RLlib build the program's models in this process, without a cluster and without training."""

import ast
import contextlib
import importlib
import inspect
import os
from typing import Any, Callable, Dict, List

import tensorflow as tf

from tfshim.patches.tools import wrap


class Found:
    """What the program has asked of RLlib so far."""

    def __init__(self) -> None:
        self.worker: Any = None
        self.stop_keys: List[str] = []
        self.made: List[Any] = []

    @property
    def policies(self) -> Dict[str, Any]:
        """The worker's policies by id, and those that the program made itself by number."""
        found = {str(key): policy for key, policy in self.worker.policy_map.items()} if self.worker else {}
        own = {id(each): each for each in self.made if not getattr(each, "_is_tower", False)}
        direct = [each for each in own.values() if not any(each is other for other in found.values())]
        return {**found, **{"policy {}".format(number): each for number, each in enumerate(direct, 1)}}


def keep_local(folder: str, found: Found, done: Callable[[], None]) -> None:
    """Makes Tune and the algorithms stop at one local rollout worker, and calls `done` once that is built."""
    os.environ.update(TUNE_RESULT_DIR=folder, RAY_ENABLE_AUTO_CONNECT="0")
    import ray
    from ray import tune
    from ray.rllib.evaluation.rollout_worker import RolloutWorker
    from ray.rllib.policy.policy import Policy

    def no_remote_workers(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        bound = inspect.signature(original).bind(*args, **kwargs)
        bound.arguments[
            "num_env_runners" if "num_env_runners" in bound.signature.parameters else "num_workers"
        ] = 0
        original(*bound.args, **bound.kwargs)

    def then_done(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        original(*args, **kwargs)
        found.worker = args[0]
        done()

    def noted(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        original(*args, **kwargs)
        found.made.append(args[0])

    def run(trainable: Any, *_: Any, config: Any = None, stop: Any = None, **__: Any) -> None:
        spec = getattr(trainable, "spec", {"run": trainable, "config": config or {}, "stop": stop})
        found.stop_keys = list(spec["stop"]) if isinstance(spec.get("stop"), dict) else []
        _build_first_trial(spec)

    def run_tuner(_: Any, trainable: Any, param_space: Any = None, run_config: Any = None, **__: Any) -> None:
        run(trainable, config=param_space, stop=getattr(run_config, "stop", None))

    def run_experiments(experiments: Any, *_: Any, **__: Any) -> None:
        if not isinstance(experiments, dict):
            run(experiments[0] if isinstance(experiments, list) else experiments)
            return
        spec = next(iter(experiments.values()))
        config = {**spec.get("config", {}), **({"env": spec["env"]} if "env" in spec else {})}
        run(spec["run"], config=config, stop=spec.get("stop"))

    def no_logs(original: Callable[..., None], trainable: Any, config: Any, *_: Any, **__: Any) -> None:
        original(trainable, config, lambda config: tune.logger.NoopLogger(config, folder))

    ray.init = ray.shutdown = lambda *args, **kwargs: None
    ray.get_gpu_ids = list
    ray.put = ray.get = lambda value, *args, **kwargs: value
    workers = _first(
        "ray.rllib.env.env_runner_group:EnvRunnerGroup", "ray.rllib.evaluation.worker_set:WorkerSet"
    )
    wrap(workers, "__init__", no_remote_workers)
    wrap(RolloutWorker, "__init__", then_done)
    wrap(Policy, "__init__", noted)
    if hasattr(tune.Trainable, "_create_logger"):
        wrap(tune.Trainable, "_create_logger", no_logs)
    for module in (tune, importlib.import_module("ray.tune.tune")):
        vars(module).update(run=run, run_experiments=run_experiments)
    if hasattr(tune, "Tuner"):
        tune.Tuner.__init__ = run_tuner


def _first(*paths: str) -> Any:
    """The first `module:name` that this version of Ray has."""
    for path in paths[:-1]:
        try:
            return _imported(path)
        except ImportError:
            continue
    return _imported(paths[-1])


def _imported(path: str) -> Any:
    module, _, name = path.partition(":")
    module = module[: -len(".py")].replace("/", ".") if module.endswith(".py") else module
    return getattr(importlib.import_module(module), name)


def _build_first_trial(spec: Dict[str, Any]) -> None:
    from ray.tune.registry import get_trainable_cls

    config = spec["config"].to_dict() if hasattr(spec["config"], "to_dict") else spec["config"]
    variants = _first(
        *("ray.tune.{}.variant_generator:generate_variants".format(p) for p in ("search", "suggest"))
    )
    config = next(iter(variants({"config": config})))[1]["config"]
    trainable = get_trainable_cls(spec["run"]) if isinstance(spec["run"], str) else spec["run"]
    if isinstance(trainable, type):
        trainable(config=config)
    else:
        takes_reporter = "reporter" in inspect.signature(trainable).parameters
        trainable(config, *[lambda **_: None] * takes_reporter)


def build(request: Dict[str, Any], eager: bool) -> None:
    """Builds the model that `--model` names, as a policy would."""
    import ray
    from ray.rllib.models import MODEL_DEFAULTS, ModelCatalog

    new_gym = tuple(map(int, ray.__version__.split(".")[:2])) >= (2, 3)
    gym = importlib.import_module("gymnasium" if new_gym else "gym")
    env = request["env"] and (
        _make_env(request["env"]) if ":" in request["env"] else gym.make(request["env"])
    )
    spaces = [
        _space(ast.parse(text, mode="eval").body, gym.spaces) if text else getattr(env, attribute)
        for text, attribute in zip(request["spaces"], ("observation_space", "action_space"))
    ]
    given = dict(request["config"])
    options = {**given.pop("custom_options", {}), **given.pop("custom_model_config", {})}
    key = "custom_model_config" if "custom_model_config" in MODEL_DEFAULTS else "custom_options"
    config = {**MODEL_DEFAULTS, **given, key: options, "custom_model": request["class"].partition(":")[2]}
    ModelCatalog.register_custom_model(config["custom_model"], _imported(request["class"]))
    obs_space = ModelCatalog.get_preprocessor_for_space(spaces[0], config).observation_space
    size = ModelCatalog.get_action_dist(spaces[1], config, framework="tf")[1]
    graph = contextlib.ExitStack() if eager else tf.compat.v1.get_default_graph().as_default()
    with graph, tf.compat.v1.variable_scope("default_policy"):
        ModelCatalog.get_model_v2(obs_space, spaces[1], size, config, framework="tf2" if eager else "tf")


def _make_env(path: str) -> Any:
    cls = _imported(path)
    return cls({}) if inspect.signature(cls).parameters else cls()


def _space(node: Any, spaces: Any) -> Any:
    """Evaluates calls of Gym's spaces around literals."""
    if isinstance(node, ast.Call):
        keywords = {str(keyword.arg): _space(keyword.value, spaces) for keyword in node.keywords}
        cls = getattr(spaces, getattr(node.func, "id", None) or getattr(node.func, "attr", ""))
        return cls(*(_space(argument, spaces) for argument in node.args), **keywords)
    if isinstance(node, ast.Dict):
        return {_space(key, spaces): _space(value, spaces) for key, value in zip(node.keys, node.values)}
    if isinstance(node, (ast.Tuple, ast.List)):
        return tuple(_space(item, spaces) for item in node.elts)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return -_space(node.operand, spaces)
    return float("inf") if getattr(node, "id", None) == "inf" else ast.literal_eval(node)
