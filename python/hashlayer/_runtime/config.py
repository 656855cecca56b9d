"""show_config()."""

import platform
from collections.abc import Iterator

import numpy as np

from hashlayer import __version__, _core, cuda


def _version(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"


def _gpu_rows() -> Iterator[tuple[str, str]]:
    toolkit, built = _core.gpu_build()[0], ", ".join(cuda.architectures())
    yield "CUDA build", f"toolkit {_version(toolkit)}: {built} and PTX" if toolkit else "none"
    try:
        version, count = _core.gpu_driver()
    except _core.DeviceError as error:
        yield "driver", f"unusable: {error}"
        return
    yield "driver", f"CUDA {_version(version)}"
    for ordinal in range(count):
        text = ""
        try:
            name, architecture, memory = _core.gpu_describe(ordinal)
            text = f"{name}, sm_{architecture}, {memory / 2**30:.1f} GiB, "
            _core.gpu_probe(ordinal)
            text += "usable"
        except _core.DeviceError as error:
            text += f"unusable: {error}"
        yield f"cuda:{ordinal}", text


def show_config() -> None:
    """Prints the build, the CPU back ends, the driver, the GPUs, and why any GPU is unusable."""
    python = f"Python {platform.python_version()}, NumPy {np.__version__}, {platform.machine()}"
    rows = [
        ("hashlayer", f"{__version__} ({python})"),
        ("CPU back end", f"{_core.get_backend()} (usable: {', '.join(_core.backends())})"),
        ("threads", str(_core.get_num_threads())),
        *_gpu_rows(),
    ]
    for label, text in rows:
        print(f"{label:<14}{text}")
