"""What a pull request is told about a change: the comment, and the notes on its lines."""

from konstruct.interfaces.comment.points import Annotation
from konstruct.interfaces.comment.review import Review

__all__ = ["Annotation", "Review"]
