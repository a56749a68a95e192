"""What the pre-commit hooks run."""
