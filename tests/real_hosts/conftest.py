import os

import pytest
from model import Model

# These tests need what scripts/test-hosts installs, and the namespace that it makes.
collect_ignore_glob = [] if "MOORLINE_TEST_REAL_HOSTS" in os.environ else ["*"]


@pytest.fixture
def model():
    with Model() as model:
        yield model
