"""A change log of formulas, rows and terms, for the people who read the numbers."""

from konstruct.analysis.release_notes.results import Affected, Approval, Change, ReleaseNotes

__all__ = ["Affected", "Approval", "Change", "ReleaseNotes"]
