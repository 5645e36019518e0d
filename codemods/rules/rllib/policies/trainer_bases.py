"""Recognising RLlib's trainer classes."""

import ast
import re

from codemods.engine import Module
from codemods.rules.rllib.common import RUNTIME
from codemods.rules.rllib.policies.survey import leads_to
from codemods.rules.rllib.syntax import callee, receiver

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
