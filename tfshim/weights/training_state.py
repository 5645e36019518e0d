"""Carries a graph policy's optimizer state and KL coefficient into a policy of another mode or version."""

import re
from typing import Any, Dict, List, Optional, Tuple

import numpy as np

from tfshim.weights import names, targets
from tfshim.weights.checkpoint import Arrays

_SLOT = re.compile(r"(.+)/([A-Za-z]+)(?:_(\d+))?")
_COUNTER = re.compile(r"(beta[12]_power)(_\d+)?")


def set_kl_coefficient(policy: Any, value: float) -> None:
    if hasattr(policy, "_set_kl_coeff"):
        policy._set_kl_coeff(value)


def set_optimizer(policy: Any, policy_id: str, sources: Dict[str, str], saved: Arrays) -> bool:
    """`sources` gives each variable's saved name. False, with nothing changed, if the state does not fit."""
    optimizers = list(getattr(policy, "_optimizers", None) or ())
    # Keras's optimizers keep other quantities, and with several it is not known whose slots are whose.
    if len(optimizers) != 1 or not hasattr(optimizers[0], "get_slot_names"):
        return False
    (optimizer,) = optimizers
    variables = targets.of_policy(policy, policy_id)
    found = (
        (x, _slots_of(sources.get(name), sources, saved, optimizer)) for name, x in variables.online.items()
    )
    trained = [(variable, slots) for variable, slots in found if slots]
    if not trained or not hasattr(optimizer, "_non_slot_variables"):
        return False
    if variables.session is None:  # An eager optimizer makes its slots at its first step.
        optimizer._create_slots([variable for variable, _ in trained])
    pairs: List[Tuple[Any, np.ndarray]] = []
    for variable, slots in trained:
        own = [optimizer.get_slot(variable, name) for name in optimizer._slots]
        if len(own) != len(slots) or any(slot is None for slot in own):
            return False
        pairs += zip(own, slots)
    counters = {_counter(name): value for name, value in saved.items() if _counter(name)}
    pairs += [
        (x, counters[_counter(x.name)])
        for x in optimizer._non_slot_variables()
        if _counter(x.name) in counters
    ]
    state = targets.Variables({str(n): slot for n, (slot, _) in enumerate(pairs)}, {}, variables.session)
    state.write([value for _, value in pairs])
    return True


def _slots_of(
    weight: Optional[str], sources: Dict[str, str], saved: Arrays, optimizer: Any
) -> List[np.ndarray]:
    """In order of making. A slot is named `SCOPE/WEIGHT/Adam_1`, where the scope is the optimizer's."""
    slots = []
    for name, value in saved.items():
        match = _SLOT.fullmatch(name)
        if match and match.group(2) == optimizer.get_name():
            owners = [other for other in sources.values() if ("/" + match.group(1)).endswith("/" + other)]
            if owners and max(owners, key=len) == weight:
                slots.append((int(match.group(3) or 0), value))
    return [value for _, value in sorted(slots, key=lambda slot: slot[0])]


def _counter(name: str) -> Optional[str]:
    match = _COUNTER.fullmatch(names.plain(name).rpartition("/")[2])
    return match.group(1) if match else None
