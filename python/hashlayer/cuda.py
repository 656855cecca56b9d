"""What this build and this machine offer in the way of GPUs."""

from hashlayer import _core
from hashlayer._runtime import node

__all__ = ["architectures", "device_count", "is_available"]


def architectures() -> list[str]:
    """The GPUs that kernels were compiled for, such as "sm_90". Empty if built without CUDA."""
    return [f"sm_{number}" for number in _core.gpu_build()[1]]


def device_count() -> int:
    """How many GPUs the driver shows: 0 if there is no usable driver. This starts the driver."""
    try:
        return _core.gpu_driver()[1]
    except _core.DeviceError:
        return 0


def is_available() -> bool:
    """Whether device="cuda" works. It starts CUDA, which a child forked later cannot use.

    show_config() says why not.
    """
    try:
        _core.gpu_prepare(node.own_gpu(_core.gpu_driver()[1]))
    except _core.DeviceError:
        return False
    return True
