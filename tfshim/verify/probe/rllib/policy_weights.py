"""A policy's weights, under the names that they have in the original."""

from typing import Any, Dict, Optional

import numpy as np

from tfshim import weights
from tfshim.verify.journal import Journal
from tfshim.verify.probe.rllib import context
from tfshim.weights import targets
from tfshim.weights.algorithms import is_tf_policy
from tfshim.weights.checkpoint import Arrays, SavedPolicy
from tfshim.weights.fitting import Options, Report, fit


def is_scripted(policy: Any) -> bool:
    return getattr(policy, "model", None) is None


class PolicyWeights:
    """Of a policy that is not TensorFlow's, only a dict of arrays counts as weights."""

    def __init__(self, policy: Any, policy_id: str, journal: Journal) -> None:
        self._policy, self._policy_id, self._journal = policy, policy_id, journal
        has_model = is_tf_policy(policy) and not is_scripted(policy)
        self._variables = targets.of_policy(policy, policy_id) if has_model else None
        #: From each variable's name to the original's, once they are paired.
        self._sources: Optional[Dict[str, str]] = None

    def read(self) -> Arrays:
        if self._variables is None:
            own = None if is_scripted(self._policy) else self._policy.get_weights()
            return {k: np.array(v) for k, v in own.items()} if isinstance(own, dict) else {}
        values = self._variables.read()
        if self._sources is None:
            return values
        # A target network that the original does not list has the network's names, and comes later.
        return {self._sources[name]: values[name] for name in reversed(list(values)) if name in self._sources}

    def follow(self, original: Optional[Arrays]) -> None:
        """Takes the original's values, if there are any."""
        if original and self._variables is not None and self._sources is None:
            self._pair(original)
        elif original:
            self.write(original)

    def write(self, values: Arrays) -> None:
        """`values` are named as `read` names them."""
        if self._variables is None:
            self._policy.set_weights(values)
            return
        names = self._variables.all
        sources = dict(zip(names, names)) if self._sources is None else self._sources
        self._variables.write([values.get(sources.get(name, "")) for name in names])

    def _pair(self, original: Arrays) -> None:
        assert self._variables is not None
        self._sources = {}
        saved = self._policy_id, SavedPolicy(original)
        for partial in (False, True):
            report = Report({}, [], [])
            try:
                values = fit(self._variables, self._policy_id, saved, Options(partial, {}), report)
            except weights.WeightsError as error:
                if not partial:
                    problems = (
                        line.strip() for line in str(error).splitlines()[1:] if "partial=" not in line
                    )
                    doing = "taking the weights of " + self._policy_id
                    context.note_failure(self._journal, doing, "; ".join(problems) or str(error))
                continue
            self._variables.write(values)
            self._sources = report.loaded[self._policy_id]
            return
