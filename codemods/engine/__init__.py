"""What a rule needs: the file that it looks at, findings to report, and edits to offer."""

from codemods.analysis.module import Module
from codemods.analysis.names import Definition
from codemods.analysis.options import TARGETS, Options, version
from codemods.analysis.project import Project
from codemods.analysis.source import DataFile
from codemods.edit import edits
from codemods.edit.edits import Edit
from codemods.engine.findings import Finding, Level, Place
from codemods.engine.rules import Mode, Phase, data_rule, project_rule, rule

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
