"""Recognising RLlib's trainer classes."""

import ast
import re
from collections.abc import Iterator
from codemods.analysis.releases import Releases
from codemods.analysis.syntax import has_stars, is_none
from codemods.analysis.versions.ray import possible_rays
from codemods.engine import Edit, Finding, Level, Module, Phase, edits, rule
from codemods.rules.rllib.common import RUNTIME, WITH_DEFAULTS
from codemods.rules.rllib.policies.class_text import Line, Method, class_statement
from codemods.rules.rllib.policies.survey import defined_by, leads_to
from codemods.rules.rllib.source import source_ray
from codemods.rules.rllib.syntax import callee, inside, last_name, parameters, receiver

TRAINER = f"{RUNTIME}.trainer.Trainer"
_STOCK = re.compile(
    r"ray\.rllib\.(agents|algorithms)\.(?!.*(Policy|Config|Model|Callbacks))(\w+\.)*[A-Z]\w+|" + TRAINER
)


def is_trainer_class(module: Module, node: ast.AST | None) -> bool:
    if isinstance(node, ast.Call):
        return callee(module, node).endswith("trainer_template.build_trainer") or is_trainer_class(
            module, receiver(node, "with_updates")
        )
    return leads_to(module, node, _STOCK, is_trainer_class)
