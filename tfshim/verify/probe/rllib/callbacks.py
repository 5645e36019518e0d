"""Counts the calls that reach the user's own callbacks, through whatever adapts them to this RLlib."""

import sys
from collections import Counter
from typing import Any, Callable, Dict, List

from tfshim.patches.tools import wrap
from tfshim.verify.journal import Journal
from tfshim.verify.probe.rllib import context

_EVENTS = (
    *("on_episode_start", "on_episode_step", "on_episode_end"),
    *("on_postprocess_trajectory", "on_sample_end", "on_train_result"),
)


class CallbackWatch:
    def __init__(self, callbacks: Any, journal: Journal) -> None:
        self._journal = journal
        self._calls: Dict[str, int] = Counter()
        self._failed: List[str] = []
        for event in _EVENTS:
            if hasattr(callbacks, event):
                wrap(callbacks, event, self._observer(event))

    def counts(self) -> Dict[str, int]:
        return dict(self._calls)

    def _observer(self, event: str) -> Callable[..., Any]:
        def notice(frame: Any, what: str, _: Any) -> None:
            if what == "call" and context.stacks.is_users(frame):
                self._calls[event] += 1
                sys.setprofile(None)

        def observed(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            profiler = sys.getprofile()
            sys.setprofile(notice)
            try:
                return original(*args, **kwargs)
            except Exception:
                if not context.job.smoke:
                    raise
                # Training goes on without it, to find the failures that lie behind.
                if event not in self._failed:
                    self._failed.append(event)
                    context.note_failure(self._journal, event)
                return None
            finally:
                sys.setprofile(profiler)

        return observed
