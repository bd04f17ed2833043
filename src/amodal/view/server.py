"""A viser server on the address that was asked for, or a message that says why not."""

import errno
import os
import socket
from typing import TYPE_CHECKING

from amodal.errors import InputError
from amodal.options import check_number

if TYPE_CHECKING:
    from viser import ViserServer

FIRST_PORT = 8080


def start_server(host: str, port: int | None) -> "ViserServer":
    """With no port, the first free one from 8080 is taken."""
    try:
        from viser import ViserServer
    except ModuleNotFoundError:
        raise InputError("the viewer needs an extra: pip install 'amodal[view]'") from None
    if port is not None:
        check_number("port", port, 0, 65535, whole=True)
    _check_address(host, port or 0)
    return ViserServer(host, FIRST_PORT if port is None else port, label="amodal", verbose=False)


def url_of(server: "ViserServer") -> str:
    host = server.get_host()
    return f"http://{f'[{host}]' if ':' in host else host}:{server.get_port()}"


def _check_address(host: str, port: int) -> None:
    """viser would pass over a busy port in silence, and wait for ever on a bad host."""
    try:
        for family, _, _, _, address in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[:1]:
            socket.create_server(address, family=family).close()
    except (socket.gaierror, UnicodeError):
        raise InputError(f"host {host!r} is not a name or address of this machine") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"port {port} is in use; give another, or none to take the first that is free"
            ) from None
        cause = os.strerror(error.errno or errno.EIO)
        raise InputError(
            f"cannot listen on {host}{f', port {port}' if port else ''}: {cause}"
        ) from None
