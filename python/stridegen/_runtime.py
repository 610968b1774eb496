"""The threads and devices that all kernels of the process share."""

import operator

from . import _core

MAX_THREADS = 1024


def set_threads(count: int) -> None:
    """Sets how many threads a CPU kernel may use; 0 restores the default, the usable cores.

    Calls that are running keep their threads. The pool's scratch memory is released.
    """
    if not 0 <= operator.index(count) <= MAX_THREADS:
        raise ValueError(f"the number of threads must be from 0 to {MAX_THREADS}, but is {count}")
    _core.set_threads(operator.index(count))


def get_threads() -> int:
    """How many threads a CPU kernel may use."""
    return _core.get_threads()


def scratch_bytes() -> int:
    """The temporary memory that CPU kernels have used, and that is kept for their next calls."""
    return _core.scratch_bytes()


def devices() -> dict[str, str]:
    """The names that `asarray` takes, such as "vulkan:0", each with its driver's description."""
    return dict(_core.list_devices())


def synchronize() -> None:
    """Waits for all calls on devices, which only enqueue. Reading an array waits by itself."""
    _core.synchronize()
