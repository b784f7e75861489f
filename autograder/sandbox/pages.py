"""Makes the warm parent cheap to fork.

A fork copies one entry for each page of the parent's memory, and the child's end removes it again.
With huge pages there are far fewer entries.
"""

import ctypes
import sys

import psutil

_HUGE_PAGE = 2 * 2**20
_MADV_COLLAPSE = 25  # Linux 6.1 and later
_RESERVED_BYTES = 38 * 2**20  # about what NumPy, IPython and Matplotlib need for their objects
_FILLER_BYTES = 512  # the most that Python's allocator of small objects takes
_FILLERS_PER_ARENA = 2**20 // _FILLER_BYTES

_kept_fillers: list[bytes] = []


def reserve_object_memory() -> None:
    """Have Python take the memory for its small objects in one piece. Call this before imports.

    It takes one arena of 1 MB at a time. Those would lie between the libraries that are loaded
    meanwhile, in pieces too small for a huge page. An arena stays as long as it holds an object.
    """
    fillers = [b""] * (_RESERVED_BYTES // _FILLER_BYTES)  # a list that grew would leave gaps
    length = _FILLER_BYTES - sys.getsizeof(b"")
    for index in range(len(fillers)):
        fillers[index] = bytes(length)
    _kept_fillers.extend(fillers[:: _FILLERS_PER_ARENA // 2])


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
