import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hashlayer as hl
from support import assert_same_bits, random_bits, run_script

# More entries than could be hashed in a day, in a few pages: a sliding window.
ENDLESS = """
    window = lambda a: np.lib.stride_tricks.as_strided(a, (2**16,) * 3, (4,) * 3)
    x, out = (window(np.zeros(3 * 2**16, "f4")) for _ in range(2))
"""


def test_set_num_threads(threads):
    default = hl.get_num_threads()
    threads(np.int64(7))
    for bad, error in ((0, ValueError), (2**70, ValueError), (1.0, TypeError), (True, TypeError)):
        with pytest.raises(error, match="number of threads must be"):
            threads(bad)
    assert hl.get_num_threads() == 7
    threads(None)
    assert hl.get_num_threads() == default


def test_workers_start_only_for_large_arrays():
    script = """
        import glob
        def workers():
            names = [open(f).read().strip() for f in glob.glob("/proc/self/task/*/comm")]
            return names.count("hashlayer")
        hl.uniform_hash(np.zeros(1000))
        print(workers())
        while workers() < 3:
            hl.uniform_hash(np.zeros(10**6))
        print(workers())
    """
    assert run_script(script, env={"HASHLAYER_NUM_THREADS": "4"}).split() == ["0", "3"]


def test_eight_python_threads_share_the_pool(threads):
    threads(4)

    def work(seed):
        period = random_bits(101, seed=seed)
        x, want = (np.resize(a, 200_000) for a in (period, hl.reference.uniform_hash(period)))
        for _ in range(10):
            assert_same_bits(hl.uniform_hash(x), want)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_the_gil_is_released():
    x, out, seen = np.zeros(4_000_000), np.zeros(4_000_000), []
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)  # so this thread runs again only if the other lets go
    try:
        for _ in range(50):
            out[-1] = 0
            worker = threading.Thread(target=hl.uniform_hash, args=(x,), kwargs={"out": out})
            worker.start()
            seen.append(out[-1])
            worker.join()
            if 0 in seen:
                break
    finally:
        sys.setswitchinterval(interval)
    assert 0 in seen and out[-1] != 0


def test_a_child_forked_from_a_busy_parent_has_a_pool_of_its_own():
    script = """
    import os, threading
    hl.set_num_threads(4)
    threading.Thread(target=lambda: hl.uniform_hash(x, out=out), daemon=True).start()
    want = hl.reference.uniform_hash(0.0)
    for _ in range(10):
        if (child := os.fork()) == 0:
            right = (hl.uniform_hash(np.zeros(300_000)) == want).all()
            os._exit(0 if right and len(os.listdir("/proc/self/task")) == 4 else 1)
        print(os.waitpid(child, 0)[1], end="")
    """
    assert run_script(ENDLESS + script) == "0" * 10


@pytest.mark.parametrize("count", [1, 3])
def test_ctrl_c_interrupts_a_long_call(count):
    script = """
    import os, signal, threading
    signal.signal(signal.SIGINT, signal.default_int_handler)
    def interrupt():
        while not out[0, 0, 0]:
            pass
        os.kill(os.getpid(), signal.SIGINT)
    threading.Thread(target=interrupt).start()
    try:
        hl.uniform_hash(x, out=out)
    except KeyboardInterrupt:
        print("interrupted", (hl.uniform_hash(np.zeros(10**6)) == hl.uniform_hash(0.0)).all())
    """
    env = {"HASHLAYER_NUM_THREADS": str(count)}
    assert run_script(ENDLESS + script, env=env) == "interrupted True"
