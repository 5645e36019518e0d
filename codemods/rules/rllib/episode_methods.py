"""The methods of an episode that the shim gives back."""

# What the patch rllib.episode_history gives back.
PATCHED_METHODS = (
    *(f"last_{what}_for" for what in ("observation", "raw_obs", "action", "reward", "done")),
    *("prev_action_for", "prev_reward_for"),
)
