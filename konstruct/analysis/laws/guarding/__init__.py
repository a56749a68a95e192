"""Tells which confirmed laws a change loses, with no warehouse."""
