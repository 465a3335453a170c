"""Settings for a process that is Graphkin's own: a server, a command or a job."""

import gc
import sys
from contextlib import suppress

_OPEN_FILES = 2**16


def tune_allocator() -> None:
    """Make large arrays cheaper to allocate."""
    import numpy as np  # here, as a command that only calls a server starts sooner without it

    # Once glibc has freed a block this large, it reuses smaller ones instead of asking the system
    # for new pages each time, which takes a third of a linear method's time. It is never touched.
    np.empty(30_000_000, np.uint8)


def collect_rarely() -> None:
    """Importing and decoding make many objects and few cycles.

    Collecting among them adds a quarter to a command's start, and triples the time of decoding.
    """
    gc.set_threshold(500_000)


def tune_for_requests() -> None:
    """Tune the allocator, the garbage collector and thread switching. Call it after the imports."""
    tune_allocator()
    gc.freeze()
    collect_rarely()
    # An answer takes the GIL back a dozen times, and each time waits this long for a busy
    # thread: by default, 5 ms.
    sys.setswitchinterval(0.0002)
    # Each mapped segment of an index holds a file open, and the usual limit is 256 or 1,024.
    if sys.platform != "win32":
        import resource

        usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            wanted = _OPEN_FILES if most == resource.RLIM_INFINITY else most
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(usual, min(wanted, _OPEN_FILES)), most))
