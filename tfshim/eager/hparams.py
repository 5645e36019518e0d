"""contrib's `HParams`: named settings, each of which keeps the type that it started with."""

import json
import numbers
import re
from typing import Any, Dict, Optional, Tuple

__all__ = ["HParams"]

# `rate=0.1`, `sizes=[1,2]` or `sizes[0]=1`, up to the next comma.
_ASSIGNMENT = re.compile(r"([a-zA-Z][\w.]*)(?:\[\s*(\d+)\s*\])?\s*=\s*(?:\[([^\]]*)\]|([^,\[]*))(?:$|,\s*)")
_BOOLEANS = {"true": True, "True": True, "false": False, "False": False}


class HParams:
    def __init__(self, hparam_def: Any = None, model_structure: Any = None, **kwargs: Any) -> None:
        if hparam_def is not None:
            raise NotImplementedError("tfshim's HParams does not support `hparam_def`.")
        # For each setting its type, and whether it is a list of that type.
        self._hparam_types: Dict[str, Tuple[type, bool]] = {}
        self._model_structure = model_structure
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name: str, value: Any) -> None:
        if getattr(self, name, None) is not None:
            raise ValueError(f"Hyperparameter name is reserved: {name}")
        is_list = isinstance(value, (list, tuple))
        if is_list and not value:
            raise ValueError(f"The list {name} is empty, so it has no type")
        self._hparam_types[name] = type(value[0] if is_list else value), is_list
        setattr(self, name, value)

    def set_hparam(self, name: str, value: Any) -> None:
        kind, is_list = self._hparam_types[name]
        if isinstance(value, list) != is_list:
            raise ValueError(
                f"The setting {name} takes {'a list' if is_list else 'one value'}, not {value!r}"
            )
        setattr(
            self, name, [_cast(name, kind, item) for item in value] if is_list else _cast(name, kind, value)
        )

    def del_hparam(self, name: str) -> None:
        if hasattr(self, name):
            delattr(self, name)
            del self._hparam_types[name]

    def override_from_dict(self, values_dict: Dict[str, Any]) -> "HParams":
        for name, value in values_dict.items():
            self.set_hparam(name, value)
        return self

    set_from_map = override_from_dict

    def parse(self, values: str) -> "HParams":
        """Override settings from text such as `rate=0.1,sizes=[64,64]`."""
        found: Dict[str, Any] = {}
        while values:
            match = _ASSIGNMENT.match(values)
            if not match:
                raise ValueError(f"Malformed hyperparameter value: {values}")
            (name, index, several, single), values = match.groups(), values[match.end() :]
            if name not in self._hparam_types:
                raise ValueError(f"Unknown hyperparameter type for {name}")
            if name in found or index is not None:
                raise ValueError(f"Give {name} once, and as a whole")
            kind = self._hparam_types[name][0]
            if several is None:
                found[name] = _parsed(kind, single)
            else:
                found[name] = [_parsed(kind, text) for text in re.split("[ ,]", several) if text]
        return self.override_from_dict(found)

    def parse_json(self, values_json: str) -> "HParams":
        return self.override_from_dict(json.loads(values_json))

    def to_json(self, indent: Optional[int] = None, separators: Any = None, sort_keys: bool = False) -> str:
        return json.dumps(self.values(), indent=indent, separators=separators, sort_keys=sort_keys)

    def values(self) -> Dict[str, Any]:
        return {name: getattr(self, name) for name in self._hparam_types}

    def get(self, key: str, default: Any = None) -> Any:
        return getattr(self, key) if key in self._hparam_types else default

    def set_model_structure(self, model_structure: Any) -> None:
        self._model_structure = model_structure

    def get_model_structure(self) -> Any:
        return self._model_structure

    def __contains__(self, key: str) -> bool:
        return key in self._hparam_types

    def __str__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in self.values().items())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({sorted(self.values().items())})"


def _parsed(kind: type, text: str) -> Any:
    if kind is not bool:
        return kind(text)
    return _BOOLEANS[text] if text in _BOOLEANS else bool(int(text))


def _cast(name: str, kind: type, value: Any) -> Any:
    """`value` as a `kind`, where nothing is lost: an integer may become a float."""
    if type(value) is kind or kind is type(None):
        return value
    families = ((str, bytes), numbers.Integral, numbers.Number)
    is_foreign = any(issubclass(kind, family) and not isinstance(value, family) for family in families)
    if is_foreign or issubclass(kind, bool) != isinstance(value, bool):
        raise ValueError(f"The setting {name} takes a {kind.__name__}, not {value!r}")
    return kind(value)
