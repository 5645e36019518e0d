"""Lets the project's own optimizers update the variables of a store."""

import ast

from codemods.analysis.syntax import walk
from codemods.edit import layout
from codemods.lift.draft import Draft
from codemods.lift.refusal import Refusal


def adapt_optimizers(draft: Draft) -> None:
    """TF1's variables were updated by `_apply_dense`. A store's are resources, which need other methods."""
    module = draft.module
    for cls in module.nodes(ast.ClassDef):
        methods = {
            statement.name: statement for statement in cls.body if isinstance(statement, ast.FunctionDef)
        }
        if not any(
            base.startswith("tensorflow.") and base.endswith("Optimizer") for base in module.bases(cls)
        ):
            continue
        for kind in ("dense", "sparse"):
            method = methods.get(f"_apply_{kind}")
            if method is None or f"_resource_apply_{kind}" in methods:
                continue
            if any(getattr(node, "attr", "") == method.name for node in walk(method)):
                raise Refusal(method, "this hands on to a method that only takes TF1's reference variables")
            indent, step = layout.indent_of(module, method), draft.step(method)
            slices = f"{module.name_for('tensorflow.IndexedSlices', cls)}(grad, indices, var.shape)"
            extra, gradient = ("", "grad") if kind == "dense" else (", indices", slices)
            head = f"def _resource{method.name}(self, grad, var{extra}):"
            draft.after[method] += [[], [f"{head}\n{indent}{step}return self.{method.name}({gradient}, var)"]]
