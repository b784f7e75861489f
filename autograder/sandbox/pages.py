"""Makes the warm parent cheap to fork.

A fork copies one entry for each page of the parent's memory, and the child's end removes it again.
With huge pages there are far fewer entries.
"""

import ctypes
import sys

import psutil

_HUGE_PAGE = 2 * 2**20
_MADV_COLLAPSE = 25  # Linux 6.1 and later


def use_huge_pages() -> None:
    """Ask the kernel to put this process's heap in huge pages. A refusal costs only speed."""
    if sys.platform != "linux":
        return
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)
    for region in psutil.Process().memory_maps(grouped=False):
        if region.path in ("[heap]", "[anon]") and region.rss > region.size / 2:
            start, end = (int(address, 16) for address in region.addr.split("-"))
            first = -(-start // _HUGE_PAGE) * _HUGE_PAGE
            for address in range(first, end - _HUGE_PAGE + 1, _HUGE_PAGE):
                madvise(address, _HUGE_PAGE, _MADV_COLLAPSE)
