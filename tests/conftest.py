import os

import pytest
from hypothesis import settings

from ldpnet.threads import ONE_BLAS_THREAD

os.environ.update(ONE_BLAS_THREAD)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
PASSED = "ldpnet/passed"


@pytest.fixture(scope="session", autouse=True)
def own_record_of_launched_code(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


def pytest_addoption(parser):
    # With this, a test that needs a heavy package takes `importorskip` and no mark that could be forgotten.
    parser.addoption("--rest", action="store_true", help="Leave out the tests that passed in the last run.")


def pytest_collection_modifyitems(config, items):
    if config.getoption("rest"):
        passed = set(config.cache.get(PASSED, []))
        items[:] = [item for item in items if item.nodeid not in passed]


def pytest_terminal_summary(terminalreporter, config):
    if hasattr(config, "cache") and not hasattr(config, "workerinput") and not config.getoption("rest"):
        config.cache.set(PASSED, [report.nodeid for report in terminalreporter.stats.get("passed", [])])
