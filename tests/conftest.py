import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--heavy", action="store_true", help="also run the tests marked heavy")


def pytest_runtest_setup(item):
    if item.get_closest_marker("heavy") and not item.config.getoption("--heavy"):
        pytest.skip("heavy: `tests/run --all` runs it")
