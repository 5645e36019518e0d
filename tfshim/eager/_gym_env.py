"""An environment of gym, as one of gymnasium."""

from typing import Any, Dict, Optional, Tuple

import gymnasium
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec


def _space(old: Any) -> Any:
    kinds = {cls.__name__ for cls in type(old).__mro__}
    if "Box" in kinds:
        return spaces.Box(old.low, old.high, old.shape, old.dtype)
    if "Discrete" in kinds:
        return spaces.Discrete(old.n, start=getattr(old, "start", 0))
    if "MultiDiscrete" in kinds:
        return spaces.MultiDiscrete(old.nvec, old.dtype)
    if "MultiBinary" in kinds:
        return spaces.MultiBinary(old.n)
    if "Tuple" in kinds:
        return spaces.Tuple([_space(each) for each in old.spaces])
    if "Dict" in kinds:  # As pairs, which keep their order.
        return spaces.Dict([(key, _space(each)) for key, each in old.spaces.items()])
    raise TypeError("gymnasium has no space like %r" % (old,))


class GymEnv(gymnasium.Env):  # type: ignore[misc]
    """Reads and sets any attribute that gymnasium does not know on the environment inside."""

    def __init__(self, env: Any) -> None:
        import gym

        if any(cls.__name__ == "MultiAgentEnv" for cls in type(env.unwrapped).__mro__):
            raise TypeError("%r has several agents: port it to gymnasium's API" % (env,))
        spec = env.spec
        self.__dict__.update(
            _env=env,
            _gives_info=tuple(map(int, gym.__version__.split(".")[:2])) >= (0, 26),
            observation_space=_space(env.observation_space),
            action_space=_space(env.action_space),
            metadata=env.metadata,
            reward_range=env.reward_range,
            spec=spec
            and EnvSpec(
                spec.id, reward_threshold=spec.reward_threshold, max_episode_steps=spec.max_episode_steps
            ),
        )

    @property
    def unwrapped(self) -> "GymEnv":
        return self if self._env.unwrapped is self._env else GymEnv(self._env.unwrapped)

    def reset(self, *, seed: Optional[int] = None, options: Optional[Dict[str, Any]] = None) -> Any:
        if self._gives_info:
            return self._env.reset(seed=seed, options=options)
        if seed is not None:
            self._env.seed(seed)
        return self._env.reset(), {}

    def step(self, action: Any) -> Tuple[Any, ...]:
        step = self._env.step(action)
        return tuple(step) if len(step) == 5 else (*step[:3], False, step[3])

    def render(self, *args: Any, **kwargs: Any) -> Any:
        return self._env.render(*args, **kwargs)

    def close(self) -> Any:
        return self._env.close()

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self, name)

    def __getattr__(self, name: str) -> Any:
        if name == "_env" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._env, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) or hasattr(type(self), name):
            super().__setattr__(name, value)
        else:
            setattr(self._env, name, value)
