"""Lets Ctrl-C stop long programs, as long as it means KeyboardInterrupt.

The plugin listens in front of Python's own handler, which cannot run while the main thread waits
in jaxlib. Every `signal.signal` removes that listener, so a program that handles SIGINT itself
loses no work.
"""

import ctypes
import signal
import sys
from pathlib import Path

import jax


def register(library: Path) -> None:
    """Listens from now, and again at each compilation and notebook cell."""
    watch = ctypes.PyDLL(str(library)).kiln_plugin_watch_interrupts
    watch.restype = None

    def listen(*_arguments: object, **_details: object) -> None:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            watch()

    listen()
    jax.monitoring.register_event_duration_secs_listener(listen)
    # Jupyter sets the handler anew for each cell.
    get_shell = getattr(sys.modules.get("IPython"), "get_ipython", None)
    if get_shell and (shell := get_shell()):
        shell.events.register("pre_execute", listen)
