"""Run a web application on a port until it is told to stop."""

import asyncio
import socket
from collections.abc import Callable
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.auto import AutoHTTPProtocol

from scansift.serve.service import binding, on_stop

GRACE_S = 30
"""How long the requests in progress may take after a request to stop."""

IDLE_S = 5
"""A connection that brings no request is closed after between one and two such periods."""


def run_app(
    app: ASGIApp,
    host: str,
    port: int,
    ready: Callable[[str], None],
    stopping: Callable[[], None] = lambda: None,
) -> None:
    """Answer requests until SIGTERM or Ctrl-C.

    Args:
        ready: Is told the address once it is open.
        stopping: Is called in the event loop, before the requests in progress are waited for.
    """
    is_ipv6 = ":" in host
    with binding(host, port):
        family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    # Connections inherit this. Without it, a small answer waits 40 ms behind its own headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        app,
        http=_Connection,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,  # It would keep whatever a client put into its URL.
        timeout_graceful_shutdown=GRACE_S,
    )

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            stopping()
            await super().shutdown(sockets)

    server = Server(config)
    # uvicorn raises the signal again once it has stopped, which would end us untidily.
    with listener, on_stop(lambda: setattr(server, "should_exit", True)):
        ready(f"http://{f'[{host}]' if is_ipv6 else host}:{listener.getsockname()[1]}")
        server.run([listener])


class _Connection(AutoHTTPProtocol):  # type: ignore[misc,valid-type]
    """A connection that is closed if its client never ends its headers, or never reads."""

    def connection_made(self, transport: asyncio.Transport) -> None:
        """Start to watch for progress."""
        super().connection_made(transport)
        self._watch(None)

    def connection_lost(self, exc: Exception | None) -> None:
        """Stop watching."""
        self._watchdog.cancel()
        super().connection_lost(exc)

    def _watch(self, before: tuple[Any, ...] | None) -> None:
        in_progress = self.cycle is not None and not self.cycle.response_complete
        now = (self.cycle, in_progress, self.transport.get_write_buffer_size())
        if now == before and not in_progress:
            self.transport.abort()
        else:
            self._watchdog = self.loop.call_later(IDLE_S, self._watch, now)
