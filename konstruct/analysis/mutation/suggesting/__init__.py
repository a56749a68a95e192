"""Finds a test that would kill a survivor. Each is read back from its own YAML and run before it is offered."""
