"""The ways in: `Project` and the command line."""
