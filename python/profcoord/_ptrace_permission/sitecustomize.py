"""On PYTHONPATH under Yama, so that each new Python lets the profiler read it. It may be another
installation's, so this imports nothing of the package."""

import contextlib
import importlib
import os
import sys

PR_SET_PTRACER = 0x59616D61


def permit_ptrace() -> None:
    with contextlib.suppress(ImportError, OSError, KeyError, ValueError):
        import ctypes

        ctypes.CDLL(None).prctl(
            PR_SET_PTRACER, ctypes.c_ulong(int(os.environ["PROFCOORD_PTRACER"]))
        )


os.register_at_fork(after_in_child=permit_ptrace)

if __name__ == "sitecustomize":
    permit_ptrace()
    # The installation may have one of its own, which this has hidden.
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    ours = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ModuleNotFoundError:
        sys.modules[__name__] = ours
