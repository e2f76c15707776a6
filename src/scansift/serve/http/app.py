"""The HTTP server, which answers an uploaded scan or archive with its rows or its report."""

import json
import logging
import os
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from jinja2 import Environment, PackageLoader

import scansift
from scansift.api.arguments import load_model
from scansift.api.scanning import scan_with
from scansift.errors import ScansiftError
from scansift.judge.model import Model
from scansift.outputs.report import report_of
from scansift.records import Result
from scansift.runner import Runner
from scansift.serve.http.slots import RETRY, UploadSlots
from scansift.serve.http.uploads import MAX_FILES, save_upload
from scansift.serve.server import run_app
from scansift.serve.service import is_loopback, tally

log = logging.getLogger(__name__)

_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    400: {"description": "The multipart body is malformed or cut short."},
    401: {"description": "The token is missing or wrong."},
    408: {"description": "The upload stalled, or came too slowly."},
    413: {"description": "The upload is over the size limit."},
    415: {"description": "The body is not multipart/form-data."},
    422: {"description": "The upload holds no readable scan."},
    503: {"description": "The server is busy. Try again after Retry-After seconds."},
    507: {"description": "The server's disk is full."},
}
_FILES = {"type": "array", "items": {"type": "string", "format": "binary"}}
_FORM = {"schema": {"type": "object", "properties": {"file": _FILES, "tree": _FILES}}}
_UPLOAD = {"requestBody": {"required": True, "content": {"multipart/form-data": _FORM}}}


def serve(
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    max_upload_mb: int = 2048,
    max_uploads: int = 32,
    model: Model | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> None:
    """Answer HTTP requests until SIGTERM or Ctrl-C. Call it from the main thread.

    Args:
        host: An address other than loopback needs a token.
        port: 0 takes a free one, which the log names.
        token: What clients must send as `Authorization: Bearer TOKEN`.
        max_upload_mb: The largest request.
        max_uploads: How many requests may be in progress at once. A further one takes the slot of
            an upload that lags, or else gets 503.
        model: In place of the shipped one.
        jobs: Worker processes, by default one per core.
        scheduler: A Dask scheduler whose workers see this process's temporary folder.
    """
    if not token and not is_loopback(host):
        raise ScansiftError(
            f"Other machines can reach {host!r}, so a token is needed. Set SCANSIFT_TOKEN."
        )
    loaded = load_model(model)
    # Uploads are not cached: nothing of them may outlast the request.
    with Runner(jobs=jobs, cache=False, scheduler=scheduler) as runner:
        slots = UploadSlots(max_uploads)
        app = _build_app(_Handler(runner, loaded, max_upload_mb, slots), token)
        run_app(app, host, port, partial(log.info, "Serving on %s"), slots.prepare_to_stop)
    log.info("Stopped.")


@dataclass
class _Handler:
    """Scans uploads on one pool of workers, as many at once as there are slots."""

    runner: Runner
    model: Model
    max_upload_mb: int
    slots: UploadSlots

    async def answer(self, request: Request, render: Callable[[list[Path], Path], str]) -> str:
        """Save an upload to a temporary folder, and return what `render` makes of its files."""
        with self.slots.take() as slot, TemporaryDirectory(prefix="scansift-upload-") as folder:
            files = await save_upload(request, Path(folder), self.max_upload_mb, slot)
            return await run_in_threadpool(render, files, Path(folder))

    def rows(self, files: list[Path], folder: Path) -> str:
        """Return the rows of uploaded files as JSON."""
        return json.dumps([result.row() for result in self._scan(files, folder, thumbnails=False)])

    def report(self, files: list[Path], folder: Path) -> str:
        """Return the report on uploaded files as HTML."""
        return "".join(report_of(self._scan(files, folder, thumbnails=True)))

    def _scan(self, files: Sequence[Path], folder: Path, *, thumbnails: bool) -> list[Result]:
        try:
            found = scan_with(self.runner, files, self.model, thumbnails=thumbnails)
        except ScansiftError as error:  # The fault is ours, such as a cluster that has gone.
            log.error("An upload could not be scanned: %s", error)
            raise HTTPException(503, "The server cannot scan now. See its log.", RETRY) from error
        results = [_as_uploaded(result, folder) for result in found]
        log.info("Upload: %s", tally(results))
        if not any(result.label for result in results):
            causes = (f"{result.path}: {result.reason}" for result in results[:10])
            raise HTTPException(422, " ".join(("The upload holds no readable scan.", *causes)))
        return results


def _as_uploaded(result: Result, folder: Path) -> Result:
    """Name files as the client did, and leave the server's folder out."""
    prefix = f"{folder}{os.sep}"
    if _has_no_subject(result, folder):
        result = replace(result, subject=None, session=None, assignment=None)
    return replace(
        result,
        path=result.path.removeprefix(prefix),
        origin=None,
        duplicate_of=result.duplicate_of and result.duplicate_of.removeprefix(prefix),
        reason=result.reason and result.reason.replace(prefix, ""),
    )


def _has_no_subject(result: Result, folder: Path) -> bool:
    """Tell whether a loose file's subject comes only from the name of the server's folder."""
    path, assignment = Path(result.path), result.assignment
    if assignment is None or path.parent != folder or (result.scan and result.scan.patient):
        return False
    return not (assignment.own_subject and assignment.own_subject in path.name)


def _build_app(handler: _Handler, token: str | None) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(title="scansift", version=scansift.__version__, docs_url=None, redoc_url=None)
    guard = [Depends(_token_check(token))] if token else []
    upload: dict[str, Any] = {
        "dependencies": guard,
        "responses": _ERROR_RESPONSES,
        "openapi_extra": _UPLOAD,
    }

    @app.post("/scan", response_description="A list of rows.", **upload)
    async def scan(request: Request) -> Response:
        """Say what each scan is. Send one file or archive, or repeat `file` for several."""
        return Response(await handler.answer(request, handler.rows), media_type="application/json")

    @app.post("/report", response_class=HTMLResponse, response_description="A page.", **upload)
    async def report(request: Request) -> str:
        """Say what each scan is, in a report with pictures."""
        return await handler.answer(request, handler.report)

    @app.get("/model", dependencies=guard)
    async def model() -> dict[str, Any]:
        """Give the model's classes and version."""
        return {"classes": handler.model.labels, "version": handler.model.version}

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answer as long as the server runs. No token is needed."""
        return {"status": "ok"}

    @app.get("/", response_class=HTMLResponse, include_in_schema=False)
    @app.get("/docs", response_class=HTMLResponse, include_in_schema=False)
    def page() -> str:
        templates = Environment(loader=PackageLoader("scansift.serve.http"), autoescape=True)
        return templates.get_template("drop.html").render(
            api=app.openapi(),
            needs_token=bool(token),
            max_upload_mb=handler.max_upload_mb,
            max_files=MAX_FILES,
        )

    return app


def _token_check(token: str) -> Callable[..., Any]:
    async def check(
        given: Annotated[
            HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))
        ],
    ) -> None:
        # Headers arrive as Latin-1, which gives back the bytes that were sent.
        sent = given.credentials.encode("latin-1") if given else b""
        if not secrets.compare_digest(sent, token.encode()):
            message = "The token is missing or wrong. Send it as `Authorization: Bearer TOKEN`."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    return check
