"""Whether a project's dbt tests would notice a wrong model, and which tests to add."""

from konstruct.analysis.mutation.results import (
    STATUSES,
    ColumnScore,
    ModelMutation,
    MutantResult,
    MutationTesting,
    Suggestion,
    TestCheck,
)

__all__ = ["STATUSES", "ColumnScore", "ModelMutation", "MutantResult", "MutationTesting", "Suggestion", "TestCheck"]
