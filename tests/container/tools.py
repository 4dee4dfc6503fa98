import os
import shutil

import pytest


def tool(name):
    return shutil.which(name) or missing(name)


def missing(name):
    """Whoever installed the tools expects these tests to run."""
    give_up = pytest.fail if os.environ.get("OPENAPI_DESCRIPTION") else pytest.skip
    give_up(f'{name} is not installed: eval "$(.ci/tools)"')
