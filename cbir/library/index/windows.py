"""The time of a file's last change on Windows, where `st_ctime` is the time of its creation."""

import ctypes
import os
from importlib import import_module
from typing import Any

_READ_ATTRIBUTES = 0x80  # so little access neither locks a file nor fetches it from the cloud
_SHARE_EVERYTHING = 7
_FILE_BASIC_INFO = 0
_CHANGE_TIME = 3  # of the structure's five 64-bit words


def change_time(path: bytes) -> int:
    """Return a count of ticks, or 0 where the file system keeps none, as FAT does not."""
    winapi = import_module("_winapi")
    system: Any = ctypes
    try:
        handle = winapi.CreateFile(
            os.fsdecode(path), _READ_ATTRIBUTES, _SHARE_EVERYTHING, 0, winapi.OPEN_EXISTING, 0, 0
        )
    except OSError:
        return 0
    info = (ctypes.c_int64 * 5)()
    system.windll.kernel32.GetFileInformationByHandleEx(
        ctypes.c_void_p(handle), _FILE_BASIC_INFO, ctypes.byref(info), ctypes.sizeof(info)
    )
    winapi.CloseHandle(handle)
    return int(info[_CHANGE_TIME])
