"""Ports that nothing else on the machine can take while a test needs them."""

import socket
from contextlib import contextmanager


def closed_port(number=0):
    """A socket that holds a port, and refuses connections to it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", number))
    return holder


@contextmanager
def reserved_port():
    """The system gives it to nobody, but a server that names it, with SO_REUSEADDR, may listen."""
    with closed_port() as holder:
        yield holder.getsockname()[1]
