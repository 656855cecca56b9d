import pytest

import hashlayer as hl


@pytest.fixture(params=["avx512", "avx2", "portable", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """Runs a test with "cpu" on each back end, and then with "cuda"."""
    if request.param not in ("cuda", *hl.backends()):
        pytest.skip(f"this CPU cannot run {request.param}")
    previous = hl.get_backend()
    hl.set_backend(previous if request.param == "cuda" else request.param)
    yield "cuda" if request.param == "cuda" else "cpu"
    hl.set_backend(previous)
