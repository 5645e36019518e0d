"""What changed in Tune's arguments and in RLlib's results."""

from typing import Any, Dict

from tfshim.tables.rllib_keys import RAY_1, RAY_2, RAY_LATEST, Version

EPISODE_RESULTS = "env_runners"
# Result keys that Ray 2.61 reports under "env_runners".
EPISODE_KEYS = frozenset(
    (
        "episode_reward_mean",
        "episode_reward_min",
        "episode_reward_max",
        "episode_len_mean",
        "episodes_this_iter",
        "episode_media",
        "policy_reward_mean",
        "policy_reward_min",
        "policy_reward_max",
        "custom_metrics",
        "hist_stats",
        "sampler_perf",
    )
)
# The first target whose results lack each key at their top level.
LOST_KEYS = {
    **dict.fromkeys((*sorted(EPISODE_KEYS), "episodes_total"), RAY_LATEST),
    "timesteps_this_iter": RAY_1,
}


def metric_path(path: str, target: Version) -> str:
    """Where a flattened result key such as "custom_metrics/x_mean" is on the target."""
    if target < RAY_LATEST:
        return path
    for prefix in ("min-", "evaluation/"):
        if path.startswith(prefix):
            return prefix + metric_path(path[len(prefix) :], target)
    head, slash, rest = path.partition("/")
    if head == "sampler_results":
        return EPISODE_RESULTS + slash + rest
    return EPISODE_RESULTS + "/" + path if head in EPISODE_KEYS else path


# Options that only tuned Tune's own machinery, and the target that drops them.
DROPPED_OPTIONS: Dict[str, Version] = {
    "queue_trials": RAY_1,
    "with_server": RAY_1,
    "ray_auto_init": RAY_1,
    "global_checkpoint_period": RAY_1,
    "sync_on_checkpoint": RAY_1,
    "server_port": RAY_2,
}
# Options that need a person, unless they are None or False: (target, what to use).
GONE_OPTIONS = {
    "upload_dir": (RAY_1, "SyncConfig on Ray 1.13, storage_path on Ray 2"),
    "sync_to_cloud": (RAY_1, "SyncConfig"),
    "sync_to_driver": (RAY_1, "SyncConfig"),
    "sync_function": (RAY_1, "SyncConfig"),
    "return_trials": (RAY_1, "the result's .trials"),
    "loggers": (RAY_1, "logger callbacks in callbacks="),
    "trial_executor": (RAY_2, "a scheduler"),
}
RENAMED_OPTIONS = {"trial_resources": "resources_per_trial", "repeat": "num_samples"}
# An experiment on Ray 2 takes these only inside "checkpoint_config".
CHECKPOINT_OPTIONS = {
    "checkpoint_freq": "checkpoint_frequency",
    "checkpoint_at_end": "checkpoint_at_end",
    "keep_checkpoints_num": "num_to_keep",
    "checkpoint_score_attr": "checkpoint_score_attribute",
}


def checkpoint_config(options: Dict[str, Any], target: Version) -> Dict[str, Any]:
    """An experiment's old checkpoint options as its "checkpoint_config"."""
    config = {CHECKPOINT_OPTIONS[key]: value for key, value in options.items()}
    score = config.get("checkpoint_score_attribute")
    if isinstance(score, str):
        lowest = score.startswith("min-")
        config["checkpoint_score_attribute"] = metric_path(score[len("min-") :] if lowest else score, target)
        config.update({"checkpoint_score_order": "min"} if lowest else {})
    return config
