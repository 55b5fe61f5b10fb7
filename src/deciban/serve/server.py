"""Running an application under Uvicorn."""

import asyncio
import socket
from ipaddress import ip_address
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# Each connection may hold a body, so their number bounds the memory. Further ones get a 503.
MAX_CONNECTIONS = 512
_SECONDS_TO_FINISH = 5


class _Joining:
    """A transport that sends a successful reply's head along with its body.

    Uvicorn writes them apart, and a second packet costs more than classifying a text does.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if not self._head and data.startswith(b"HTTP/1.1 200"):
            self._head = data
        else:
            self._transport.write(self._head + data)
            self._head = b""

    def flush(self) -> None:
        """Send a head that no body followed."""
        if self._head:
            self.write(b"")

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class _Protocol(HttpToolsProtocol):
    transport: Any

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.transport = _Joining(transport)

    def on_response_complete(self) -> None:
        self.transport.flush()
        super().on_response_complete()


def listen(host: str, port: int) -> socket.socket:
    """Take a port. This comes before the model is loaded, so that a mistake is told at once."""
    host = host.strip("[]")
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise ValueError(
            f"cannot listen on {host!r}, port {port}: {cause}; choose another --host or --port"
        ) from None
    # Connections inherit this. Without it the last packet of a reply may wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_private(listener: socket.socket) -> bool:
    """Tell whether only this machine can connect."""
    return ip_address(listener.getsockname()[0]).is_loopback


def url_of(listener: socket.socket) -> str:
    """Return an address to open in a browser on this machine."""
    host, port = listener.getsockname()[:2]
    host = "localhost" if ip_address(host).is_unspecified else f"[{host}]" if ":" in host else host
    return f"http://{host}:{port}/"


def configured(app: ASGIApp) -> uvicorn.Server:
    """Return a server that keeps no access log, since a query string may hold a text."""
    config = uvicorn.Config(
        app,
        http=_Protocol,
        access_log=False,
        log_level="warning",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    return uvicorn.Server(config)


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Serve until the process is told to stop."""
    configured(app).run([listener])
