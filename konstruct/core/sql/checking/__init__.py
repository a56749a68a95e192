"""Reads the SQL that someone pasted, keeping the place of everything in it so that it can be corrected."""
