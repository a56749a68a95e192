"""Where sensitive data is, where lineage takes it, and what stops it."""

from konstruct.analysis.sensitivity.results import (
    ExposureFlow,
    Reference,
    Sanitised,
    SensitiveColumn,
    Sensitivity,
    Uncertain,
    UnmaskedCopy,
)
from konstruct.engine.config import SensitivitySettings as Settings
from konstruct.engine.sensitive.marks import Mark

__all__ = [
    "ExposureFlow",
    "Mark",
    "Reference",
    "Sanitised",
    "SensitiveColumn",
    "Sensitivity",
    "Settings",
    "Uncertain",
    "UnmaskedCopy",
]
