"""What a pull request is told about a change: the comment, and the notes on its lines."""

from konstruct.interfaces.comment.review import Annotation, Review

__all__ = ["Annotation", "Review"]
