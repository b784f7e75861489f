"""Puts the warm parent's memory in huge pages, which makes it cheap to fork.

A fork copies a page-table entry for each of the parent's 15,000 pages, and the child's exit removes
them all again. One entry for a huge page takes the place of 512. But a huge page needs 2 MB of
memory in one piece, and Python asks for 1 MB at a time, between the libraries that it loads. So
`reserve_object_memory` makes Python ask for all of it at the start.
"""

import ctypes
import sys

import psutil

_HUGE_PAGE = 2 * 2**20
_MADV_COLLAPSE = 25  # Linux 6.1 and later
_RESERVED_BYTES = 38 * 2**20  # about what NumPy, IPython and Matplotlib need for their objects
_ARENA_BYTES = 2**20  # what Python's allocator of small objects asks for at a time
_SMALL_OBJECT_BYTES = 512  # the most that it takes

_placeholders: list[bytes] = []  # Python gives an arena back as soon as it is empty


def reserve_object_memory() -> None:
    """Fill arenas with objects, and free all but a few in each. Call this before any import."""
    objects = [b""] * (_RESERVED_BYTES // _SMALL_OBJECT_BYTES)  # a list that grew would leave gaps
    length = _SMALL_OBJECT_BYTES - sys.getsizeof(b"")
    for index in range(len(objects)):
        objects[index] = bytes(length)
    _placeholders.extend(objects[:: _ARENA_BYTES // _SMALL_OBJECT_BYTES // 2])


def use_huge_pages() -> None:
    """Ask the kernel to put this process's heap in huge pages. A refusal costs only speed."""
    if sys.platform != "linux":
        return
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)
    for region in psutil.Process().memory_maps(grouped=False):
        if region.path in ("[heap]", "[anon]") and region.rss > region.size / 2:
            start, end = (int(address, 16) for address in region.addr.split("-"))
            first = start + -start % _HUGE_PAGE
            for address in range(first, end - _HUGE_PAGE + 1, _HUGE_PAGE):
                madvise(address, _HUGE_PAGE, _MADV_COLLAPSE)
