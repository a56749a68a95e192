"""Writes a query from parts, in any dialect. The parts that people wrote are parsed, and never pasted in."""
