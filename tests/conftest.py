import os

import pytest
from hypothesis import settings

from ldpnet.threads import ONE_BLAS_THREAD

os.environ.update(ONE_BLAS_THREAD)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_record_of_launched_code(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
