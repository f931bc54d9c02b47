"""Putting one ask to one server, with a bounded number of attempts at each answer."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, TypeVar

from sightcheck.errors import ReplyError
from sightcheck.models.model import Ask
from sightcheck.models.prompts import isolated_prompt, joint_prompt
from sightcheck.models.remote.replies import Reply, read_digits, read_probability, read_word
from sightcheck.models.remote.server import ATTEMPTS, ONE_WORD, SHORT_REPLY, Request, RequestError, Server

T = TypeVar("T")

_SENTENCE = 64


def first_usable(server: Server, requests: Sequence[Request], read: Callable[[Reply], T]) -> T:
    """Send each request in turn until a reply can be read."""
    for request in requests[:-1]:
        try:
            return read(server.send(request))
        except RequestError:
            raise  # The SDK has already repeated it.
        except ReplyError:
            continue
    return read(server.send(requests[-1]))


def answer(server: Server, ask: Ask, pool: Executor, *, hard: bool) -> list[float]:
    prefix, questions = server.encode(ask.prefix), ask.questions
    with server.slot() as slot:
        if hard and len(questions) > 1:
            # Room for a numbered list, which models give as readily as bare digits.
            limit = SHORT_REPLY + 6 * len(questions) + server.room
            try:
                reply = server.send(Request(prefix, joint_prompt(questions), limit, slot=slot))
                return read_digits(reply, len(questions))
            except RequestError:
                raise
            except ReplyError:
                pass  # A greedy model would only repeat itself, so the retry is one question at a time.

        def answer_one(question: str) -> float:
            return _answer_one(server, prefix, question, slot, hard)

        in_turn = len(questions) if server.slots else int(server.warm_up)
        return [*map(answer_one, questions[:in_turn]), *pool.map(answer_one, questions[in_turn:])]


def _answer_one(server: Server, prefix: Sequence[Any], question: str, slot: int | None, hard: bool) -> float:
    limit = _SENTENCE + server.room if hard else 1
    first = Request(prefix, isolated_prompt(question), limit, logprobs=not hard, slot=slot)
    # A few more tokens let an answer such as "**Yes**" get past its markup.
    firmer = replace(first, text=first.text + ONE_WORD, max_tokens=max(limit, SHORT_REPLY))
    requests = [first, *[firmer] * (ATTEMPTS - 1)]
    if hard:
        return first_usable(server, requests, read_word)
    probability, bounded = first_usable(server, requests, read_probability)
    if bounded:
        server.count_missing_label()
    return probability
