"""The reward server's routes."""

import asyncio
import socket
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect

from sightcheck.errors import SightcheckError, UsageError
from sightcheck.judge import Judge
from sightcheck.rollouts import wire
from sightcheck.rollouts.log import RolloutLog
from sightcheck.rollouts.outcome import Outcome, Reply, group_means
from sightcheck.rollouts.scoring import Steering
from sightcheck.runs import Settings
from sightcheck.serve.batcher import Batcher, BusyError
from sightcheck.serve.gate import Gate, refusal
from sightcheck.serve.schemas import ComputeReply, ComputeRequest, Health, Refusal, ScoreReply, ScoreRequest
from sightcheck.serve.settings import ServerSettings
from sightcheck.types import Sample

CLIENT_LEFT = 499
_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Refusal, "description": "The client's mistake; or, as 429, a full queue."},
    503: {"model": Refusal, "description": "The model cannot be reached."},
}
_BINARY = {
    "requestBody": {"content": {wire.CONTENT_TYPE: {"schema": {"type": "string", "format": "binary"}}}}
}


def listen(settings: ServerSettings) -> socket.socket:
    """Opened before the models load, so that a taken port fails at once and early clients wait."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an ACK
    return listener


def create_server(judges: Sequence[Judge], settings: ServerSettings) -> uvicorn.Server:
    """Its `run` serves until a signal, then answers every request that it has taken before it returns."""
    app = create_app(judges, settings)
    # Keep-alive outlasts a training step, so that a client seldom writes to a connection as it closes.
    config = uvicorn.Config(app, log_level="warning", timeout_keep_alive=600)
    return uvicorn.Server(config)


def create_app(judges: Sequence[Judge], settings: ServerSettings) -> FastAPI:
    """`judges` are copies of one judge, one for each device."""
    log = None if settings.log_to is None else RolloutLog(settings.log_to, settings.log_share)
    batcher = Batcher(judges, settings.queue, Settings(timeout=settings.decode_timeout), log)
    fingerprint, steering = batcher.judge.fingerprint, Steering(batcher.judge)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        await asyncio.to_thread(batcher.close)

    # No documentation pages: they load scripts from other hosts.
    app = FastAPI(
        title="Sightcheck", version=version("sightcheck"), lifespan=lifespan, docs_url=None, redoc_url=None
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=settings.max_request_bytes)
    app.add_middleware(Gate, settings=settings, fingerprint=fingerprint, meters=batcher.meters)
    for kind in (HTTPException, RequestValidationError, SightcheckError, ClientDisconnect):
        app.add_exception_handler(kind, _explain)

    async def judged(request: Request, samples: list[Sample], weights: Mapping[str, float]) -> list[Outcome]:
        steer = steering.by(weights)
        futures = batcher.submit(samples)
        answered = asyncio.gather(*map(asyncio.wrap_future, futures))
        # After the body, only a disconnection can come.
        left: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([answered, left], return_when=asyncio.FIRST_COMPLETED)
            if not answered.done():
                raise ClientDisconnect
            return list(map(steer, answered.result()))
        except (ClientDisconnect, SightcheckError):
            for future in futures:  # The client will try again, and must not queue behind itself.
                future.cancel()
            answered.add_done_callback(lambda done: done.cancelled() or done.exception())
            raise
        finally:
            left.cancel()

    @app.post("/v1/score", response_model=ScoreReply, responses=_REFUSALS)
    async def score(body: ScoreRequest, request: Request) -> Response:
        """One verdict for each sample, in order. A sample that cannot be scored gets an error verdict."""
        outcomes = await judged(request, [row.sample(settings.folders) for row in body.samples], body.weights)
        return _json(ScoreReply(verdicts=[outcome.verdict for outcome in outcomes], judge=fingerprint))

    @app.post("/v1/rewards", response_model=Reply, responses=_REFUSALS, openapi_extra=_BINARY)
    async def rewards(request: Request) -> Response:
        """The binary route of `sightcheck.rewards.Reward`."""
        if request.headers.get("content-type") != wire.CONTENT_TYPE:
            raise HTTPException(415, f"Send {wire.CONTENT_TYPE}. JSON goes to /v1/score.")
        try:
            samples, weights = await asyncio.to_thread(wire.unpack, await request.body())
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from error
        except ValueError as error:
            raise HTTPException(400, f"The body is not a reward request: {error}") from error
        return _json(Reply(judge=fingerprint, outcomes=await judged(request, samples, weights)))

    @app.post("/compute", response_model=ComputeReply, responses=_REFUSALS)
    async def compute(body: ComputeRequest, request: Request) -> Response:
        """Flow-Factory's protocol. It cannot abstain, so a failed sample gets its rivals' mean."""
        outcomes, groups = await judged(request, body.samples(settings.video_fps), {}), body.groups()
        rewards = [outcome.reward for outcome in outcomes]
        means = group_means(zip(groups, rewards, strict=True))
        failed = {n: outcomes[n].verdict.error for n, reward in enumerate(rewards) if reward is None}
        for n, error in failed.items():
            if groups[n] not in means:
                raise HTTPException(422, f"Neither sample {n} nor any rival could be scored: {error}")
        filled = [means[group] if r is None else r for group, r in zip(groups, rewards, strict=True)]
        return _json(ComputeReply(rewards=filled, judge=fingerprint, failed=failed))

    @app.get("/health")
    async def health() -> Health:
        return Health(status="ok", judge=fingerprint, waiting=batcher.waiting)

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(batcher.meters.registry), media_type=CONTENT_TYPE_LATEST)

    return app


def _json(reply: BaseModel) -> Response:
    return Response(reply.model_dump_json(), media_type="application/json")


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = refusal(error.status_code, str(error.detail))
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, RequestValidationError):  # The usual reply repeats the input, media and all.
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:3])
        return refusal(422, "; ".join(faults))
    statuses = {BusyError: 429, UsageError: 422, ClientDisconnect: CLIENT_LEFT}
    return refusal(statuses.get(type(error), 503), str(error))
