"""Training from recorded batches on Ray 2.61."""

import inspect
from typing import Any, Callable

from tfshim.patches.registry import patch
from tfshim.patches.tools import wrap


def _as_multi_agent(original: Callable[[Any], Any], batch: Any, module_id: Any = None) -> Any:
    return original(batch)


@patch("rllib.offline_batches", "ray.rllib.policy.sample_batch")
def offline_batches(module: Any) -> bool:
    """Lets BC train on Ray 2.61.

    RLlib passes `as_multi_agent` a `module_id` that a batch which is already multi-agent does not accept.
    """
    single, multi = (
        "module_id" in inspect.signature(getattr(cls, "as_multi_agent", lambda: None)).parameters
        for cls in (module.SampleBatch, module.MultiAgentBatch)
    )
    if multi or not single:
        return False
    wrap(module.MultiAgentBatch, "as_multi_agent", _as_multi_agent)
    return True
