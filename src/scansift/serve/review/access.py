"""Keep other users of the machine, and other web pages, out of a review."""

import re
import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, since a tunnel may change it. Any other name is one that a web page has pointed here.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_REFUSAL = "Open the whole address that scansift review printed. It is new at each start."
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Guard:
    """Passes on only the page's own requests, whose paths begin with the secret.

    The secret is no cookie, as a browser would also send that to other users' ports.
    """

    app: ASGIApp
    secret: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self.app if self._admits(scope) else PlainTextResponse(_REFUSAL, 403)
        await app({**scope, "root_path": f"/{self.secret}"}, receive, send_guarded)

    def _admits(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        given = scope["path"].removeprefix("/").partition("/")[0]
        return (
            secrets.compare_digest(given.encode(), self.secret.encode())
            and _OWN_HOST.fullmatch(host) is not None
            and headers.get("origin", f"http://{host}") == f"http://{host}"
        )
