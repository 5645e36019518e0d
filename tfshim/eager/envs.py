"""Bridges between gym's and gymnasium's API, for where the source does not tell which is meant."""

from typing import Any, Dict, Optional, Tuple

__all__ = ["gym_step", "gymnasium_step", "old_api"]


def old_api(env: Any) -> Any:
    """`env`, with a `reset()` that gives the observation alone and a `step()` that gives four values.

    Anything but a gymnasium environment is returned as it is.
    """
    import gymnasium

    return _OldApi(env) if isinstance(env, gymnasium.Env) else env


def gym_step(step: Any) -> Tuple[Any, Any, Any, Any]:
    """The four values of a gym step, from the five of a gymnasium step."""
    observation, reward, terminated, truncated, info = step
    if isinstance(terminated, dict):
        agents = {**terminated, **truncated}
        done = {agent: terminated.get(agent, False) or truncated.get(agent, False) for agent in agents}
        return observation, reward, done, info
    if truncated:
        info = {**info, "TimeLimit.truncated": not terminated}
    return observation, reward, terminated or truncated, info


def gymnasium_step(step: Any) -> Tuple[Any, ...]:
    """The five values of a gymnasium step, from the four of a gym step. Done means terminated."""
    if len(step) == 5:
        return tuple(step)
    observation, reward, done, info = step
    return observation, reward, done, {"__all__": False} if isinstance(done, dict) else False, info


class _OldApi:
    def __init__(self, env: Any) -> None:
        self._env = env

    def reset(self, *args: Any, **kwargs: Any) -> Any:
        return self._env.reset(*args, **kwargs)[0]

    def step(self, *args: Any, **kwargs: Any) -> Tuple[Any, Any, Any, Any]:
        return gym_step(self._env.step(*args, **kwargs))


class Horizon:
    """Ends the episodes of one environment after `limit` steps, as terminated, as RLlib's `horizon` did."""

    def __init__(self, env: Any, limit: int) -> None:
        if not (hasattr(env, "step") and hasattr(env, "reset")):
            raise TypeError('"horizon" needs an environment with reset() and step(), not %r' % (env,))
        self._limit, self._steps = limit, 0
        self._reset, self._step = env.reset, env.step
        # RLlib keeps the object that it made, so a wrapper around it would never be stepped.
        env.reset, env.step = self.reset, self.step
        # A longer horizon also overrode gym's own time limit.
        while env is not None:
            if vars(env).get("_max_episode_steps"):
                env._max_episode_steps = max(env._max_episode_steps, limit)
            env = vars(env).get("env") if hasattr(vars(env).get("env"), "__dict__") else None

    def reset(self, *, seed: Optional[int] = None, options: Optional[Dict[str, Any]] = None) -> Any:
        self._steps = 0
        return self._reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self._step(action)
        self._steps += 1
        if self._steps >= self._limit:
            terminated = (
                dict.fromkeys([*observation, *terminated, "__all__"], True)
                if isinstance(terminated, dict)
                else True
            )
        return observation, reward, terminated, truncated, info
