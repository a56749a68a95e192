"""Every relation that holds one person's rows, the key that finds them, and what erasing them takes."""

from konstruct.analysis.erasure.results import ErasureKey, ErasureMap, Holding

__all__ = ["ErasureKey", "ErasureMap", "Holding"]
