"""`konstruct init`."""
