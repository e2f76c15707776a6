"""The report, live: a server on loopback that saves each decision to the catalogue."""

import os
import secrets
import webbrowser
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from scansift.errors import ScanError, ScansiftError
from scansift.results_folder import open_results
from scansift.serve.review.access import Guard
from scansift.serve.review.handler import Change, Handler, RowNumber
from scansift.serve.server import run_app


def review(
    results: str | os.PathLike[str],
    *,
    port: int = 0,
    browser: bool = True,
    ready: Callable[[str], None] | None = None,
) -> None:
    """Serve a results folder's report until SIGTERM or Ctrl-C. Call it from the main thread.

    Args:
        port: 0 takes a free one.
        browser: Whether to open the page in the user's browser.
        ready: Is told the page's address, which holds the secret that admits to it.
    """
    secret = secrets.token_urlsafe(24)

    def announce(server: str) -> None:
        address = f"{server}/{secret}/"
        if ready:
            ready(address)
        if browser:
            _open_browser(address, Path(private))

    with (
        open_results(results, "write") as catalogue,
        closing(Handler(catalogue)) as handler,
        TemporaryDirectory(prefix="scansift-review-") as private,
    ):
        run_app(_build_app(handler, secret), "127.0.0.1", port, announce)


def _open_browser(address: str, private: Path) -> None:
    """Go by way of a file, since every user can read a browser's command line."""
    file = private / "review.html"
    file.write_text(f'<meta http-equiv="refresh" content="0; url={address}">', encoding="ascii")
    Thread(target=webbrowser.open, args=[file.as_uri()], daemon=True).start()


class _SliceQuery(msgspec.Struct):
    plane: str
    slice: int
    volume: int


def _build_app(handler: Handler, secret: str) -> ASGIApp:
    def page(_: Request) -> Response:
        return HTMLResponse(handler.page().encode(errors="replace"))

    def slice_(request: Request) -> Response:
        place = msgspec.convert(dict(request.query_params), _SliceQuery, strict=False)
        number = request.path_params["number"]
        return Response(handler.slice(number, place.plane, place.slice, place.volume))

    async def decide(request: Request) -> Response:
        changes = msgspec.json.decode(await request.body(), type=list[tuple[RowNumber, Change]])
        return _json(await run_in_threadpool(handler.decide, dict(changes)))

    def answer(method: Callable[..., str]) -> Callable[[Request], Response]:
        return lambda request: _json(method(**request.path_params))

    def refuse(_: Request, error: Exception) -> Response:
        status = 400 if isinstance(error, msgspec.DecodeError | OverflowError) else 409
        return PlainTextResponse(str(error).encode(errors="replace"), status)

    routes = [
        Route("/", page),
        Route("/scans", answer(handler.rows)),
        Route("/scans/{number:int}", answer(handler.details)),
        Route("/scans/{number:int}/stack", answer(handler.stack)),
        Route("/scans/{number:int}/slice", slice_),
        Route("/changes/{since:int}", answer(handler.changes)),
        Route("/visits", answer(handler.visits)),
        Route("/points", answer(handler.points)),
        Route("/decisions", decide, methods=["POST"]),
        Route("/lessons", answer(handler.preview_lesson), methods=["POST"]),
        Route("/lessons/{lesson}", answer(handler.use_lesson), methods=["POST"]),
        Route("/undo/{step:int}", answer(handler.undo), methods=["POST"]),
    ]
    # SQLite overflows on a number that is too long to be a row's or a step's.
    refusals = dict.fromkeys((ScansiftError, ScanError, msgspec.DecodeError, OverflowError), refuse)
    return Guard(Starlette(routes=routes, exception_handlers=refusals), secret)


def _json(text: str) -> Response:
    return Response(text.encode(errors="replace"), media_type="application/json")
