"""Which columns hold sensitive data: what marks them, and where lineage takes it."""
