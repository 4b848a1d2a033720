"""Learns the status that the process exits with, which Python tells no exit handler.

Wrapping `sys.exit` would miss `raise SystemExit`, `from sys import exit` and `sys.exit(main())`, and would take an
exit that is caught for a real one. But the interpreter reads the `code` of a SystemExit when it is about to exit with
it, and only then is that read with no Python code running. So this module watches that attribute. Python has no public
way to do this; `tests/record/test_endings.py` shows that it works, and that a program behaves as before.
"""

import gc
import sys
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any


def watch_exit(tell: Callable[[SystemExit], None]) -> None:
    """Have `tell` called with the SystemExit that ends the process, before its threads are joined. Call this once."""
    member: Any = vars(SystemExit)["code"]
    frame_here, quietly = sys._getframe, suppress(Exception)  # this module's globals may be gone by then

    def read_code(error: SystemExit) -> object:
        if frame_here().f_back is None:
            with quietly:
                tell(error)
        return member.__get__(error)

    [attributes] = gc.get_referents(vars(SystemExit))  # a built-in class refuses `setattr`
    attributes["code"] = property(read_code, member.__set__, member.__delete__, member.__doc__)
    getattr(sys, "_clear_internal_caches" if sys.version_info >= (3, 13) else "_clear_type_cache")()
    if sys.version_info < (3, 12):
        with suppress(ImportError):  # Python can be built without ctypes
            _make_sys_exit_raise_an_object()


def _make_sys_exit_raise_an_object() -> None:
    """Before Python 3.12, `sys.exit(1)` makes no exception object unless it meets a handler, so no `code` is read.

    This gives it a handler to meet. The function is changed in place, since `sys.exit(main())` already holds it. Its C
    layout is fixed in those two versions, and is checked before anything is written.
    """
    import ctypes
    from ctypes import c_char_p, c_int, c_void_p, py_object

    class Definition(ctypes.Structure):  # PyMethodDef
        _fields_ = (("name", c_char_p), ("function", c_void_p), ("flags", c_int), ("doc", c_char_p))

    class Builtin(ctypes.Structure):  # PyCFunctionObject, after its header
        _fields_ = tuple((name, c_void_p) for name in ("definition", "receiver", "module", "weak_references", "call"))

    # A program may have wrapped `sys.exit`, so look for the function itself.
    candidates = [sys.exit] if type(sys.exit) is type(len) else gc.get_referrers(sys)
    exit_ = next((each for each in candidates if type(each) is type(len) and each.__name__ == "exit"), None)
    if exit_ is None or type(len).__basicsize__ != object.__basicsize__ + ctypes.sizeof(Builtin):
        return
    builtin = Builtin.from_address(id(exit_) + object.__basicsize__)
    if builtin.receiver != id(sys):
        return
    new_builtin = ctypes.PYFUNCTYPE(py_object, c_void_p, py_object, py_object, c_void_p)
    original = new_builtin(("PyCMethod_New", ctypes.pythonapi))(builtin.definition, sys, "sys", None)

    class Exit(ModuleType):  # with a module as its receiver, a built-in prints and pickles as a plain function
        def __call__(self, *args: object, **kwargs: object) -> None:
            try:
                original(*args, **kwargs)
            except SystemExit:
                raise

    old, receiver = Definition.from_address(builtin.definition), Exit("sys")
    call_receiver = ctypes.cast(ctypes.pythonapi["PyObject_Call"], c_void_p)
    definition = Definition(old.name, call_receiver, 0x0001 | 0x0002, old.doc)  # METH_VARARGS | METH_KEYWORDS
    for each in (receiver, definition):
        ctypes.pythonapi["Py_IncRef"](py_object(each))  # they must outlive every module
    new = Builtin(ctypes.addressof(definition), id(receiver), builtin.module, builtin.weak_references, None)
    ctypes.pointer(builtin)[0] = new  # in one go, as another thread may call it
