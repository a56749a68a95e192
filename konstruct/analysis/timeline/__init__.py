"""How the business's meaning changed, commit by commit."""

from konstruct.analysis.timeline.results import Entry, Timeline

__all__ = ["Entry", "Timeline"]
