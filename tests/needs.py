"""Outside programs that some tests need."""

import os
import shutil

import pytest


def program(name, path=None):
    """Where a program is. Without it the test is skipped, except in CI."""
    found = shutil.which(name) or (path and shutil.which(name, path=path))
    if not found:
        (pytest.fail if IN_CI else pytest.skip)(f"{name} is not installed")
    return found


# Read once, since each test starts with Konstruct's variables removed.
IN_CI = bool(os.environ.get("KONSTRUCT_NO_SKIP"))
