"""Ends this process, with a plain message, as soon as another host's has ended.

A collective may wait for ever for a host that is gone, and JAX aborts only after 100 seconds. So
host 0 keeps an idle connection to each of the others. The system closes it when a process dies, and
probes it when a machine falls silent.
"""

import atexit
import contextlib
import os
import selectors
import socket
import sys
import threading

_LOST = (
    "error: a host was lost. The same command, on any number of hosts, carries on from the last "
    "checkpoint."
)
_FAREWELL, _SHOW_CURSOR = b".", "\x1b[?25h"
_PROBES = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 5}


def watch(lines: list[socket.socket]) -> None:
    """Watches the connections in the background, until each says farewell or breaks."""
    for line in lines:
        line.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name in _PROBES.keys() & vars(socket).keys():
            line.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _PROBES[name])
    threading.Thread(target=_listen, args=(lines,), daemon=True).start()
    atexit.register(_part, lines)


def _listen(lines: list[socket.socket]) -> None:
    with selectors.DefaultSelector() as selector:
        for line in lines:
            selector.register(line, selectors.EVENT_READ, line)
        while selector.get_map():
            for ready, _ in selector.select():
                with contextlib.suppress(OSError):
                    if ready.data.recv(1) == _FAREWELL:
                        selector.unregister(ready.data)
                        continue
                os.write(2, f"{_SHOW_CURSOR * os.isatty(2)}\n{_LOST}\n".encode())
                os._exit(1)


def _part(lines: list[socket.socket]) -> None:
    if hasattr(sys, "last_value") and not hasattr(sys, "ps1"):  # a script ended in a traceback
        os._exit(1)
    for line in lines:
        with contextlib.suppress(OSError):
            line.sendall(_FAREWELL)
