"""What every kind of server shares: the probe, the limit on requests, the token count, and being down."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from queue import SimpleQueue
from threading import BoundedSemaphore, Lock
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from sightcheck.errors import ModelUnavailableError, ReplyError, UsageError
from sightcheck.media import Media
from sightcheck.models.model import Part
from sightcheck.models.prompts import isolated_prompt
from sightcheck.models.remote.address import Address
from sightcheck.models.remote.replies import Reply, gives_probability, needs_room

ATTEMPTS = 3
"""For a request that fails, which the SDKs repeat, and for a reply that holds no answer."""
THINKING_ROOM = 4096
SHORT_REPLY = 16
REST_SECONDS = 30.0
"""How long a replica that is down is passed over."""

ONE_WORD = " Reply with that one word only."
_PROBE = isolated_prompt("Is snow white?") + ONE_WORD

_ENCODING = BoundedSemaphore(os.cpu_count() or 1)
"""With more at once than there are cores, the first request would wait for the last one's media."""

Options = dict[str, Any]


class RequestError(ReplyError):
    """The server gave an error, or no response, where a reply was due."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def rejected(self) -> bool:
        """Whether the server works, and objects to this request."""
        return self.status in (400, 413, 415, 422)


@dataclass(frozen=True)
class Request:
    prefix: Sequence[Any]
    """From `Server.encode`: made once, so that every question repeats the same bytes."""
    text: str
    max_tokens: int
    logprobs: bool = False
    system: str = ""
    slot: int | None = None


@dataclass
class Usage:
    """Totals over the replies so far, as the servers reported them."""

    requests: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    """The part of `prompt_tokens` that came from a prefix cache."""
    completion_tokens: int = 0
    missing_labels: int = 0
    """Answers whose unlikely label was not listed, so that an upper bound stood in for it."""


class Server(ABC):
    """One address. A subclass speaks the protocol; `start` finds out what is really honoured there."""

    kind = "OpenAI-compatible"
    hears = False
    warm_up = True
    """Whether a prefix is cached only once a request for it has been answered."""
    slots = 0
    """How many prefixes the server holds, if each serves one request at a time."""
    room = 0
    """Tokens allowed for thinking that cannot be turned off."""
    weights: object = None
    """Whatever the server tells of the weights behind the model's name."""

    def __init__(self, address: Address, model: str, concurrency: int) -> None:
        self.address, self.model = address, model
        self.timeout = _timeout()
        self.options: Options = {}
        self.logprobs = False
        self.usage = Usage()
        self.outage = ""
        self._checked = -REST_SECONDS
        self._in_flight = BoundedSemaphore(concurrency)
        self._free_slots: SimpleQueue[int] = SimpleQueue()
        self._counting, self._checking = Lock(), Lock()
        self._clients: dict[int, Any] = {}
        self._encoded: WeakKeyDictionary[Media, list[Any]] = WeakKeyDictionary()

    @abstractmethod
    def new_client(self) -> Any:
        """The SDK's client."""

    @abstractmethod
    def connect(self) -> list[list[Options]]:
        """The options wanted: for each, its spellings, best first. A switch for thinking comes first."""

    @abstractmethod
    def encode_part(self, part: Part) -> list[Any]:
        """The part as this protocol sends it."""

    @abstractmethod
    def post(self, request: Request, options: Options) -> Reply:
        """One exchange, with the SDK's retries. Raises `self.failure(...)`, or ReplyError if malformed."""

    @property
    def client(self) -> Any:
        """One for each process: a forked worker must not read its parent's replies."""
        if os.getpid() not in self._clients:
            self._clients[os.getpid()] = self.new_client()
        return self._clients[os.getpid()]

    def encode(self, parts: Sequence[Part]) -> list[Any]:
        """Media are encoded once, however many steps of a judge show them."""
        for part in parts:
            if isinstance(part, Media) and part not in self._encoded:
                with _ENCODING:
                    self._encoded[part] = self.encode_part(part)
        encoded = (self.encode_part(p) if isinstance(p, str) else self._encoded[p] for p in parts)
        return [piece for pieces in encoded for piece in pieces]

    def start(self) -> None:
        self.address.require_key()
        try:
            reply = self._negotiate(self.connect())
        except ReplyError as error:
            raise ModelUnavailableError(f"Cannot use the model: {error}") from None
        if needs_room(reply):
            self.room = THINKING_ROOM
        self.logprobs = gives_probability(reply)  # HTTP 200 proves nothing: only a readable answer does.
        for slot in range(self.slots):
            self._free_slots.put(slot)

    def _negotiate(self, wanted: list[list[Options]]) -> Reply:
        """Settle on the options that the server accepts, and return its reply to the probe under them."""
        probe = Request([], _PROBE, SHORT_REPLY + self.room, logprobs=True)

        def attempt(options: Options) -> Reply | None:
            try:
                self.options, before = options, self.options
                return self.send(probe)
            except RequestError as error:
                if not error.rejected or not options:
                    raise
                self.options = before
                return None

        reply = attempt({key: value for spellings in wanted for key, value in spellings[0].items()})
        if reply is None:
            reply = self.send(probe)
            for spellings in wanted:
                reply = next(filter(None, (attempt(self.options | each) for each in spellings)), reply)
        # A server may accept a switch for thinking and ignore it, yet obey another.
        settled = self.options
        others = [each for each in wanted[0] if not each.keys() & settled.keys()]
        for spelling in others if needs_room(reply) else ():
            if (direct := attempt(settled | spelling)) and not needs_room(direct):
                return direct
        self.options = settled
        return reply

    def send(self, request: Request) -> Reply:
        with self._in_flight:
            if not self.is_up:
                raise RequestError(self.outage)
            return self._exchange(request)

    def _exchange(self, request: Request) -> Reply:
        reply = self.post(request, self.options)
        with self._counting:
            self.usage.requests += 1
            self.usage.prompt_tokens += reply.prompt_tokens
            self.usage.cached_tokens += reply.cached_tokens
            self.usage.completion_tokens += reply.completion_tokens
        return replace(reply, text=self.address.hide_key(reply.text))

    def count_missing_label(self) -> None:
        with self._counting:
            self.usage.missing_labels += 1

    @contextmanager
    def slot(self) -> Iterator[int | None]:
        """A cache slot to keep for one prefix, on a server that has them."""
        slot = self._free_slots.get() if self.slots else None
        try:
            yield slot
        finally:
            if slot is not None:
                self._free_slots.put(slot)

    @property
    def is_up(self) -> bool:
        return not self.outage or time.monotonic() > self._checked + REST_SECONDS

    def check(self, since: float) -> None:
        """Tell a bad request from a dead server, with a trivial one. A check ended after `since` will do."""
        with self._checking:
            if self._checked > since:
                return
            try:
                with self._in_flight:
                    self._exchange(Request([], _PROBE, SHORT_REPLY + self.room))
                self.outage = ""
            except ReplyError as error:
                busy = isinstance(error, RequestError) and error.status == 429
                self.outage = "" if busy else str(error)
            self._checked = time.monotonic()

    def require_sight(self) -> None:
        """Stop the run if the model takes no pictures at all. Only a model that is shown some has to."""
        picture = self.encode([Media([np.full((64, 64, 3), 255, np.uint8)])])
        try:
            self.send(Request(picture, _PROBE, SHORT_REPLY + self.room))
        except RequestError as error:
            if error.rejected or error.status == 500:  # llama.cpp says so with a 500.
                raise ModelUnavailableError(f"The model takes no pictures: {error}") from None

    def failure(self, status: int | None, detail: str) -> Exception:
        """What an HTTP status, or none, costs: this request, or the run."""
        url, detail = self.address.url, " ".join(self.address.hide_key(detail).split())[:300]
        if status is None:
            return RequestError(f"no response from {url} ({detail})")
        # The body of these two is left out: it may quote part of the key.
        if status == 401:
            return ModelUnavailableError(f"{url} refused the key (401). Check {self.address.key_variable}.")
        if status == 403:  # Also how gateways refuse one sample's content; `check` tells which it is.
            return RequestError(f"{url} refused the content, or {self.address.key_variable} (403)", status)
        if 300 <= status < 400:
            return ModelUnavailableError(f"{url} redirects, and media go only to the address that you name.")
        if status == 402 or "insufficient_quota" in detail:
            return ModelUnavailableError(f"The account at {url} has no credit left.")
        if status == 404:
            return ModelUnavailableError(
                f"{url} has no model {self.model!r}, or is the wrong address: {detail}"
            )
        return RequestError(f"{url} answered {status}: {detail}", status)


def _timeout() -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(os.environ.get("SIGHTCHECK_TIMEOUT") or 300)) <= 86_400:
            return seconds
    raise UsageError("SIGHTCHECK_TIMEOUT must be a number of seconds, above 0 and up to a day.")
