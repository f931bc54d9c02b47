"""A Model whose work is spread over one or more replicas of a server."""

import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from threading import BoundedSemaphore, Lock
from typing import TypeVar

from sightcheck.cache import digest
from sightcheck.errors import ModelUnavailableError, ReplyError, SampleError, UsageError
from sightcheck.models.model import Ask, Layout, Part
from sightcheck.models.prompts import isolated_prompt, joint_prompt
from sightcheck.models.remote.address import PROVIDERS, Address
from sightcheck.models.remote.answers import answer, first_usable
from sightcheck.models.remote.replies import read_text
from sightcheck.models.remote.server import ATTEMPTS, ONE_WORD, Request, RequestError, Server, Usage

T = TypeVar("T")

VERSION = 1
"""Raise it when a change to how media are sent or replies are read can move an answer."""
DEFAULT_CONCURRENCY = 16
_PREFIXES_REMEMBERED = 4096


class RemoteModel:
    """Safe to share between threads: `concurrency` bounds each server's requests over all of them."""

    is_remote = True

    def __init__(
        self,
        name: str | None,
        urls: Sequence[str] = (),
        *,
        layout: Layout = "isolated",
        concurrency: int | None = None,
    ) -> None:
        self._layout = layout
        concurrency = concurrency or DEFAULT_CONCURRENCY
        provider, colon, model = (name or "").partition(":")
        if not colon or provider not in PROVIDERS:
            provider, model = "", name or ""
        elif not model:
            raise UsageError(f"Name a model after '{provider}:'.")
        self._hosted_name = name if provider else None
        addresses = dict.fromkeys(Address.parse(url) for url in urls or [PROVIDERS[provider][0]])
        self._waiting = [_server(address, model, concurrency, provider) for address in addresses]
        self._started: list[Server] = []
        self.hears = self._waiting[0].hears
        # Twice the limit, so that some asks' media are encoded while others wait for replies.
        self.batch_size = 2 * concurrency * len(addresses)
        self._homes: OrderedDict[str, Server] = OrderedDict()
        self._load: Counter[Server] = Counter()
        self._has_seen = False
        self._under_way = BoundedSemaphore(self.batch_size)
        self._starting, self._routing, self._admitting = Lock(), Lock(), Lock()

    @property
    def servers(self) -> list[Server]:
        """The replicas, probed."""
        with self._starting:
            while self._waiting:
                self._waiting[0].start()
                self._started.append(self._waiting.pop(0))
        if len({(server.model, server.logprobs) for server in self._started}) > 1:
            found = (f"{s.address.url} has {s.model}, logprobs: {s.logprobs}" for s in self._started)
            raise ModelUnavailableError(f"Replicas must be alike, but {'; '.join(found)}.")
        return self._started

    @property
    def name(self) -> str:
        """Never a local model's: a server prepares pictures its own way, so no calibration carries over."""
        return self._hosted_name or f"{self.servers[0].model} ({self.servers[0].kind})"

    @property
    def hard_answers(self) -> bool:
        return self._layout == "joint" or not self.servers[0].logprobs

    @property
    def fingerprint(self) -> str:
        served = sorted({digest(s.model, s.kind, s.weights, s.options) for s in self.servers})
        prompts = isolated_prompt("?"), joint_prompt(["?", "?"]), ONE_WORD
        return digest("remote", VERSION, served, self.hard_answers, prompts)

    @property
    def usage(self) -> Usage:
        return Usage(*map(sum, zip(*(astuple(server.usage) for server in self._started), strict=True)))

    def ask(self, asks: Sequence[Ask]) -> list[list[float] | SampleError]:
        if not asks:
            return []
        self._require_a_server()
        hard = self.hard_answers
        # An ask's thread waits for its questions, so they cannot come from the same pool.
        ask_pool, question_pool = ThreadPoolExecutor(self.batch_size), ThreadPoolExecutor(self.batch_size)

        def run(ask: Ask) -> list[float] | SampleError:
            if not ask.questions:
                return []
            try:
                return self._route(ask.prefix, lambda server: answer(server, ask, question_pool, hard=hard))
            except SampleError as error:
                return error

        try:
            futures = []
            # Calls are served in order, so that one caller can prepare a batch while another's is answered.
            with self._admitting:
                for ask in asks:
                    self._under_way.acquire()
                    futures.append(ask_pool.submit(run, ask))
                    futures[-1].add_done_callback(lambda _: self._under_way.release())
            return [future.result() for future in futures]
        finally:
            ask_pool.shutdown(wait=False, cancel_futures=True)
            question_pool.shutdown(wait=False, cancel_futures=True)

    def generate(self, prompt: Sequence[Part], *, system: str = "", max_tokens: int = 1024) -> str:
        def run(server: Server) -> str:
            request = Request(server.encode(prompt), "", max_tokens + server.room, system=system)
            return first_usable(server, [request] * ATTEMPTS, read_text)

        self._require_a_server()
        return self._route(prompt, run)

    def _require_a_server(self) -> None:
        """The call in which the last server dies keeps the answers it got. The next one stops the run."""
        servers, now = self.servers, time.monotonic()
        if all(server.outage for server in servers):
            for server in servers:
                server.check(now)
            if all(server.outage for server in servers):
                raise ModelUnavailableError(f"The model's server is gone: {servers[0].outage}")

    def _route(self, prefix: Sequence[Part], work: Callable[[Server], T]) -> T:
        """Do the work on the prefix's replica, and on another if that one turns out to be down."""
        media = (
            [part.digest for part in prefix if not isinstance(part, str)] if len(self._started) > 1 else []
        )
        shows_media = not all(isinstance(part, str) for part in prefix)
        untried = list(self._started)
        while True:
            server = self._choose(untried, "".join(media))
            try:
                result = work(server)
            except RequestError as error:
                if not error.rejected and server.is_up:
                    server.check(time.monotonic())
                untried.remove(server)
                if server.outage and untried:
                    continue
                if shows_media and not self._has_seen and not server.outage:
                    server.require_sight()
                    self._has_seen = True
                raise ReplyError(str(error)) from None
            finally:
                with self._routing:
                    self._load[server] -= 1
            server.outage = ""
            self._has_seen |= shows_media
            return result

    def _choose(self, servers: Sequence[Server], media: str) -> Server:
        """The replica that has these media cached, else the least busy."""
        servers = [server for server in servers if server.is_up] or servers
        with self._routing:
            server = self._homes.pop(media, None)
            if server is None or server not in servers:
                server = min(servers, key=lambda s: (self._load[s], s.usage.requests))
            if media:
                self._homes[media] = server
            if len(self._homes) > _PREFIXES_REMEMBERED:
                self._homes.popitem(last=False)
            self._load[server] += 1
        return server


def _server(address: Address, model: str, concurrency: int, provider: str) -> Server:
    if provider == "gemini":
        from sightcheck.models.remote.gemini import GeminiServer

        return GeminiServer(address, model, concurrency)

    from sightcheck.models.remote.chat import ChatServer

    return ChatServer(address, model, concurrency, provider)
