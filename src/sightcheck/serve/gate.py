"""What every request passes before its body is read: the token, and room in memory."""

import base64
import hmac
import json
import re
import time
from contextlib import suppress

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sightcheck.rollouts.wire import TOKEN_VARIABLE
from sightcheck.serve.meters import Meters
from sightcheck.serve.settings import ServerSettings, is_loopback

FULL_REQUESTS = 4
"""The bodies in memory may weigh as much as this many of the largest."""


def refusal(status: int, error: str) -> Response:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}
    return Response(json.dumps({"error": error[:2000]}), status, headers.get(status), "application/json")


class Gate:
    def __init__(self, app: ASGIApp, settings: ServerSettings, fingerprint: str, meters: Meters) -> None:
        self.app, self.settings, self.fingerprint, self.meters = app, settings, fingerprint, meters
        self._held = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def signed(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Sightcheck-Judge"] = self.fingerprint
                self.meters.requests.labels(message["status"]).inc()
            await send(message)

        headers, started = Headers(scope=scope), time.monotonic()
        chunked = "transfer-encoding" in headers
        size = self.settings.max_request_bytes if chunked else int(headers.get("content-length", 0))
        if refused := self._refuse(scope["path"], headers, size):
            return await refused(scope, receive, signed)
        self._held += size
        try:
            await self.app(scope, receive, signed)
        finally:
            self._held -= size
            if scope["method"] == "POST":
                self.meters.request_seconds.observe(time.monotonic() - started)

    def _refuse(self, path: str, headers: Headers, size: int) -> Response | None:
        token, limit = self.settings.token, self.settings.max_request_bytes
        if token and path != "/health" and not hmac.compare_digest(_offered(headers), token.encode()):
            return refusal(401, f"Send the server's {TOKEN_VARIABLE} as 'Authorization: Bearer TOKEN'.")
        # A web page can point a name of its own at this machine, but cannot choose the Host header.
        if not token and not is_loopback(re.sub(r":\d+$", "", headers.get("host", ""))):
            return refusal(403, "Without a token, the server answers only as localhost.")
        if size > limit:
            return refusal(413, f"The request has {size:,} bytes; the limit is {limit:,} (--max-request-mb).")
        if self._held + size > FULL_REQUESTS * limit:
            return refusal(429, "The server holds all the media it has room for. Try again shortly.")
        return None


def _offered(headers: Headers) -> bytes:
    """A bearer token, or a Basic password: Flow-Factory's client can only put one in its URL."""
    scheme, _, value = headers.get("authorization", "").partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            return base64.b64decode(value).partition(b":")[2]
    return value.encode() if scheme.lower() == "bearer" else b""
