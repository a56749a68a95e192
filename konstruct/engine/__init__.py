"""Configuration, trust, git trees, the cache and the build."""
