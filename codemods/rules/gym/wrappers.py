"""Attributes that gym's wrappers passed on to the environment inside them."""

import ast
import re
from collections.abc import Iterator
from typing import cast

from codemods.analysis import flow
from codemods.analysis.classes import own_attribute
from codemods.analysis.refs import Ref, calls_spelled
from codemods.analysis.syntax import walk
from codemods.engine import Finding, Module, Phase, edits, rule
from codemods.rules.gym import kinds
from codemods.rules.rllib.programs import is_in_rllib_program

_EXAMPLE = """
import gym
import ray.rllib


class Shaped(gym.RewardWrapper):
    def reward(self, reward):
        return reward + self.state[0]
"""
_MEMBERS = re.compile(
    r"_\w*|env|(action|observation)(_space)?|reward|metadata|spec|unwrapped|np_random|render(_mode)?"
    r"|step|reset|close|seed|class_name|\w+_wrapper_attr"
)
_PLAIN_WRAPPER = re.compile(r"gym\w*\.(core\.)?(Observation|Reward|Action)?Wrapper")


@rule("GY107", Phase.MODERNISE, needles=("Wrapper", "make("), targets=("2.61",), example=_EXAMPLE)
def wrapper_attributes(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """A wrapper of gymnasium 1.0 no longer passes unknown attributes on to the environment inside it.

    `get_wrapper_attr` looks through the wrappers as gym did. What `gym.make` gives is a wrapper too.
    """
    if not is_in_rllib_program(module):
        return
    in_wrappers = [
        attribute for cls in module.nodes(ast.ClassDef) for attribute in _in_a_wrapper(module, cls)
    ]
    for node in dict.fromkeys([*in_wrappers, *_of_made_environments(module)]):
        quote = "'" if module.enclosing(node, ast.JoinedStr) else '"'
        change = edits.replace(node, node.value, f".get_wrapper_attr({quote}{node.attr}{quote})")
        yield Finding(node, f"a wrapper no longer passes {node.attr} on", [change])


def _is_passed_on(node: ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Load) and not _MEMBERS.fullmatch(node.attr)


def _in_a_wrapper(module: Module, cls: ast.ClassDef) -> list[ast.Attribute]:
    bases = module.bases(cls)
    if not bases or not all(map(_PLAIN_WRAPPER.fullmatch, bases)):
        return []
    attributes = [node for node in walk(cls) if isinstance(node, ast.Attribute)]
    defined = {name for name, scopes in module.index.bindings.items() if cls in scopes}
    defined |= {attribute.attr for attribute in attributes if isinstance(attribute.ctx, ast.Store)}
    return [
        attribute
        for attribute in filter(_is_passed_on, attributes)
        if own_attribute(module, attribute.value) == "env"
        or (own_attribute(module, attribute) and defined.isdisjoint((attribute.attr, "__getattr__")))
    ]


def _of_made_environments(module: Module) -> Iterator[ast.Attribute]:
    for _, call in calls_spelled([module], "make"):
        for use in flow.uses(Ref(module, call)) if kinds.is_made_by_id(module, call) else ():
            node = module.parent(use.node)
            is_member = isinstance(node, ast.Attribute) and _is_passed_on(node)
            if is_member and all(kinds.is_made_by_id(*origin) for origin in flow.origins(use)):
                yield cast(ast.Attribute, node)
