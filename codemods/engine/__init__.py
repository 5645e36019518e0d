"""What a rule needs: the file that it looks at, findings to report, and edits to offer."""

from codemods.engine import edits
from codemods.engine.edits import Edit
from codemods.engine.findings import Finding, Level, Place
from codemods.engine.module import Module
from codemods.engine.names import Definition
from codemods.engine.options import TARGETS, Options, version
from codemods.engine.project import Project
from codemods.engine.rules import Mode, Phase, data_rule, project_rule, rule
from codemods.engine.source import DataFile

__all__ = [
    "TARGETS",
    "DataFile",
    "Definition",
    "Edit",
    "Finding",
    "Level",
    "Mode",
    "Module",
    "Options",
    "Phase",
    "Place",
    "Project",
    "data_rule",
    "edits",
    "project_rule",
    "rule",
    "version",
]
