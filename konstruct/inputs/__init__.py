"""One reader for each outside system."""
