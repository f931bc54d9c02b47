"""The page's server. It answers one person, on this machine, and nothing that another site asks for."""

import json
import secrets
import socket
from collections.abc import Awaitable, Callable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, PlainTextResponse

from sightcheck.errors import SightcheckError, UsageError
from sightcheck.media import encode_picture
from sightcheck.media.inputs import open_footage, roles
from sightcheck.report import ReportRow
from sightcheck.report.cards import Cards
from sightcheck.serve.review.choosing import Queue
from sightcheck.serve.review.items import Item, Label
from sightcheck.serve.review.labels import LabelFile

T = TypeVar("T")

PICTURE_SIDE = 2048
ASSETS = {
    "": ("sightcheck.serve.review", "page.html", "text/html"),
    "review.css": ("sightcheck.serve.review", "page.css", "text/css"),
    "review.js": ("sightcheck.serve.review", "page.js", "text/javascript"),
    "report.css": ("sightcheck.report", "page.css", "text/css"),
    "cards.js": ("sightcheck.report", "cards.js", "text/javascript"),
}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; media-src 'self' data:; "
    "frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class ReviewServer:
    """Listens on loopback once it is made. Port 0 takes any free one."""

    def __init__(self, port: int = 0) -> None:
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise UsageError(f"Cannot listen on port {port}: {error}. Choose another --port.") from error
        # Keeps out the machine's other users, and a tab from an earlier sitting, whose numbers differ.
        self._secret = secrets.token_urlsafe(12)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/{self._secret}/"

    def run(self, queue: Queue, labels: LabelFile) -> None:
        """Until the process is interrupted."""
        config = uvicorn.Config(
            make_app(queue, labels, self._secret), log_level="warning", timeout_graceful_shutdown=2
        )
        uvicorn.Server(config).run([self._socket])

    def close(self) -> None:
        self._socket.close()


def make_app(queue: Queue, labels: LabelFile, secret: str) -> FastAPI:
    app, root = FastAPI(openapi_url=None, redirect_slashes=False), f"/{secret}/"

    @app.middleware("http")
    async def guard(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        local = host.partition(":")[0] in ("127.0.0.1", "localhost")  # Any port: a tunnel may change it.
        own = origin == f"http://{host}" or (origin is None and request.method == "GET")
        if not (local and own and request.scope["path"].startswith(root)):
            return PlainTextResponse("Open the address that `sightcheck review` printed.", 403, HEADERS)
        response = await respond(request)
        response.headers.update(HEADERS)
        return response

    @app.exception_handler(SightcheckError)
    @app.exception_handler(OSError)
    def explain(request: Request, error: Exception) -> Response:
        status = 500 if isinstance(error, OSError) else 422
        return PlainTextResponse(str(error).encode(errors="backslashreplace"), status)

    @app.exception_handler(RequestValidationError)
    def refuse(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return explain(request, UsageError(f"{first['loc'][-1]}: {first['msg']}"))

    @app.get(root + "queue")
    def show_queue() -> Response:
        items = [
            {
                "id": item.id,
                "instruction": item.rows[0].get("instruction"),
                "label": labels.label(item.key).model_dump(exclude_defaults=True),
            }
            for item in queue.items
        ]
        return _json(
            {"items": items, "start": queue.start, "file": labels.path.name, "saved": len(labels.rows)}
        )

    @app.get(root + "items/{number}")
    def show_item(number: int) -> Response:
        item = _nth(queue.items, number)
        cards = [_card(item, side, f"media/{number}/{side}") for side in range(len(item.verdicts))]
        names = ("rating", "usable", "preference", "note") if len(item.rows) == 1 else ()
        given = {name: str(value) for name in names if (value := item.rows[0].get(name)) is not None}
        return _json({"why": item.why, "cards": cards, "given": given})

    @app.put(root + "labels/{number}")
    def save_label(number: int, label: Label) -> Response:
        labels.save(_nth(queue.items, number), label)
        return _json({"saved": len(labels.rows)})

    @app.get(root + "media/{number}/{side}/{place}")
    def show_media(number: int, side: int, place: int) -> Response:
        """Media go by number, never by path, and only what opens as a picture or clip is sent."""
        role, value = _nth(list(roles(_nth(_nth(queue.items, number).samples, side)).items()), place)
        reel, keep = open_footage(value, role), {"Cache-Control": "private, max-age=600"}
        if not reel.duration:
            (frame,) = reel.read([0], PICTURE_SIDE)
            return Response(encode_picture(frame), media_type="image/png", headers=keep)
        if not isinstance(value, Path):
            raise HTTPException(404)
        return FileResponse(value, media_type="video/mp4", headers=keep)  # Browsers go by the content.

    @app.get(root + "{name:path}")
    def show_asset(name: str) -> Response:
        if name not in ASSETS:
            raise HTTPException(404)
        package, file, kind = ASSETS[name]
        return Response((files(package) / file).read_bytes(), media_type=kind)

    return app


def _card(item: Item, side: int, address: str) -> dict[str, Any]:
    """The report's card, pointing at media large enough to judge by. Its small copies stand by."""
    sample = item.samples[side]
    card = Cards(Path()).make(ReportRow(item.id, sample, item.verdicts[side]))
    for place, (media, value) in enumerate(zip(card["media"], roles(sample).values(), strict=True)):
        if "picture" in media and not media["is_clip"]:
            card["copies"][media["picture"]] = f"{address}/{place}"
        elif "picture" in media and isinstance(value, Path):
            media["link"], media["spare"] = f"{address}/{place}", media.pop("clip", None)
    return card


def _nth(things: Sequence[T], number: int) -> T:
    if not 0 <= number < len(things):
        raise HTTPException(404)
    return things[number]


def _json(value: object) -> Response:
    # As ASCII, since users' text may hold half a surrogate pair.
    return Response(json.dumps(value), media_type="application/json", headers={"Cache-Control": "no-store"})
