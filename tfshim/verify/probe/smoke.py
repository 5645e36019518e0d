"""Runs a migrated session program by itself, and checks that its steps give numbers."""

from collections import Counter
from typing import Any, Callable, Dict, List

import numpy as np

from tfshim.verify.job import DIFFERS, SAME, Job, Row
from tfshim.verify.probe import steps
from tfshim.verify.probe.hooks import Observer
from tfshim.verify.probe.sites import Site
from tfshim.verify.probe.steps import Step


class SmokeObserver(Observer):
    def __init__(self, job: Job, stop: Callable[[], None]) -> None:
        super().__init__(job, stop)
        self._taken: Dict[Site, int] = Counter()
        self._rows: List[Row] = []

    def users_step(self, site: Site, make: Callable[[], Step], plain: Callable[[], Any]) -> Any:
        self._taken[site] += 1
        self.note_progress(self._taken[site] <= self.job.steps)
        if self._taken[site] > self.job.steps:
            return plain()
        step = make()
        result = step.take(None)
        values: Dict[str, Any] = {
            "an output": steps.numeric_leaves(result),
            "a variable": self.variables.read(step.session),
        }
        lost = [name for name, found in values.items() if any(np.any(x != x) for x in found.values())]
        status, detail = (DIFFERS, lost[0] + " is NaN") if lost else (SAME, "")
        self._rows.append(
            Row(step.name, "outputs and variables", self._taken[site], status, None, detail, "", str(site))
        )
        self.steps += 1
        return result

    def is_endless(self, idle_steps: int, idle_seconds: float) -> bool:
        return idle_seconds > self.job.patience

    def conclude(self, ending: str) -> List[Row]:
        return self._rows
