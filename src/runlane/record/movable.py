"""Opening a log so that others can still rename or delete it, as rotation does. Only Windows needs telling."""

import os
import sys

if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes

    _READ, _WRITE = 0x80000000, 0x40000000
    _ACCESS = {os.O_RDONLY: _READ, os.O_WRONLY: _WRITE, os.O_RDWR: _READ | _WRITE}
    _SHARE_READ_WRITE_DELETE = 7
    _OPEN_EXISTING, _OPEN_ALWAYS = 3, 4

    _create_file = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
    _create_file.restype = wintypes.HANDLE

    def open_movable(path: str, flags: int, mode: int = 0o777, /) -> int:
        """`os.open` in binary, with the flags for access, `O_CREAT` and `O_APPEND`."""
        access = wintypes.DWORD(_ACCESS[flags & (os.O_WRONLY | os.O_RDWR)])
        creation = _OPEN_ALWAYS if flags & os.O_CREAT else _OPEN_EXISTING
        handle = _create_file(path, access, _SHARE_READ_WRITE_DELETE, None, creation, 0, None)
        if handle == wintypes.HANDLE(-1).value:
            error = ctypes.WinError(ctypes.get_last_error())
            error.filename = path
            raise error
        return msvcrt.open_osfhandle(handle, flags & os.O_APPEND | os.O_NOINHERIT)

else:
    open_movable = os.open
