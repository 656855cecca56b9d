import pytest
from hypothesis import settings

import hashlayer as hl

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--heavy", action="store_true", help="also run the tests marked heavy")
    parser.addoption("--need-gpu", action="store_true", help="fail gpu tests that find no driver")


def pytest_runtest_setup(item):
    if item.get_closest_marker("heavy") and not item.config.getoption("--heavy"):
        pytest.skip("heavy: `tests/run --all` runs it")
    if item.get_closest_marker("gpu") and not hl.cuda.is_available():
        end = pytest.fail if item.config.getoption("--need-gpu") else pytest.skip
        end("no CUDA driver, real or stand-in: hl.show_config() says why")


@pytest.fixture(params=["avx512", "avx2", "portable"])
def backend(request):
    """Runs a test on each CPU back end."""
    if request.param not in hl.backends():
        pytest.skip(f"this CPU cannot run {request.param}")
    previous = hl.get_backend()
    hl.set_backend(request.param)
    yield request.param
    hl.set_backend(previous)


@pytest.fixture
def threads():
    """hl.set_num_threads, undone after the test."""
    yield hl.set_num_threads
    hl.set_num_threads(None)
