"""Servers that speak OpenAI's Chat Completions: vLLM, SGLang, llama.cpp, Ollama, OpenAI, Anthropic."""

import base64
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit

import openai
from pydantic import BaseModel, ValidationError

from sightcheck.errors import ModelUnavailableError, ReplyError
from sightcheck.models.model import Part
from sightcheck.models.remote.address import Address
from sightcheck.models.remote.chat_shapes import Cards, Completion, Properties
from sightcheck.models.remote.parts import text_and_jpegs
from sightcheck.models.remote.replies import Reply
from sightcheck.models.remote.server import (
    ATTEMPTS,
    SHORT_REPLY,
    THINKING_ROOM,
    Options,
    Request,
    RequestError,
    Server,
)

_OWNERS = {"vllm": "vLLM", "sglang": "SGLang", "llamacpp": "llama.cpp", "library": "Ollama"}
_HOSTED = {"openai": "OpenAI", "anthropic": "Anthropic"}
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}

_GREEDY: list[Options] = [{"temperature": 0}]
_LOGPROBS: list[Options] = [{"top_logprobs": 20}, {"top_logprobs": 5}]
_NO_EFFORT: list[Options] = [{"reasoning_effort": effort} for effort in ("none", "minimal", "low")]
_NO_THINKING: list[Options] = [{"chat_template_kwargs": {"enable_thinking": False}}, *_NO_EFFORT]
_WANTED: dict[str, list[list[Options]]] = {
    "Anthropic": [_GREEDY],
    "Ollama": [_NO_EFFORT, _GREEDY, _LOGPROBS],
    "OpenAI": [_NO_EFFORT, _GREEDY, _LOGPROBS, [{"prompt_cache_breakpoint": {"mode": "explicit"}}]],
}


Shape = TypeVar("Shape", bound=BaseModel)


class ChatServer(Server):
    def __init__(self, address: Address, model: str, concurrency: int, provider: str | None) -> None:
        super().__init__(address, model, concurrency)
        self.kind = _HOSTED.get(provider or address.provider or "", self.kind)
        url = address.url.removesuffix("/chat/completions")  # as copied from a server's own examples
        self._url = url if urlsplit(url).path else f"{url}/v1"

    def new_client(self) -> openai.OpenAI:
        return openai.OpenAI(
            base_url=self._url,
            api_key=self.address.key or "none",
            timeout=openai.Timeout(self.timeout, connect=min(self.timeout, 10)),
            max_retries=ATTEMPTS - 1,
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=not self.address.is_loopback,
                event_hooks={"request": [self._set_headers]},
            ),
        )

    def connect(self) -> list[list[Options]]:
        if self.kind in _HOSTED.values() and self.model:
            self.room = THINKING_ROOM
        else:
            self._identify()
        return _WANTED.get(self.kind, [_NO_THINKING, _GREEDY, _LOGPROBS])

    def _set_headers(self, request: Any) -> None:
        """The SDK adds OpenAI's organisation, project and custom headers from the environment."""
        if self.address.provider != "openai":
            for name in set(request.headers) - _PLAIN_HEADERS:
                del request.headers[name]
            if self.address.key:
                request.headers["authorization"] = f"Bearer {self.address.key}"

    def _identify(self) -> None:
        """Find the model in the server's list, since some servers answer to any name."""
        try:
            cards = self._call("/models", Cards).data or []
        except (ModelUnavailableError, RequestError) as error:
            if self.model and (isinstance(error, ModelUnavailableError) or error.status == 403):
                return  # A gateway may keep no list. The probe will meet a wrong key or address.
            raise
        names = {self.model, f"{self.model}:latest"}
        found = [card for card in cards if not self.model or names & {card.id, *(card.aliases or ())}]
        if len(found) != 1:
            problem = f"has no model {self.model!r}" if self.model else "needs a model's name (--model)"
            offered = ", ".join(card.id for card in cards[:10]) or "nothing"
            raise ModelUnavailableError(f"{self.address.url} {problem}. It serves {offered}.")
        (card,) = found
        self.model, self.kind = card.id, _OWNERS.get(card.owned_by or "", self.kind)
        self.weights = [card.root, *((card.meta or {}).get(key) for key in ("n_params", "size"))]
        if self.kind == "Ollama":  # A pull keeps the name. Other servers' `created` is when they started.
            self.weights = [card.created]
        self.warm_up = self.kind != "vLLM"  # vLLM shares a prefix even within one batch.
        if self.kind in ("llama.cpp", "Ollama"):
            self.slots = 1
        if self.kind == "llama.cpp":
            with suppress(ReplyError, ModelUnavailableError):  # A proxy may pass on /v1 alone.
                slots = self._call(f"{self._url.removesuffix('/v1')}/props", Properties).total_slots
                self.slots = max(slots, 1)

    def encode_part(self, part: Part) -> list[Any]:
        content: list[dict[str, Any]] = []
        for piece in text_and_jpegs(part):
            if isinstance(piece, str):
                content.append({"type": "text", "text": piece})
            else:
                url = f"data:image/jpeg;base64,{base64.b64encode(piece).decode()}"
                content.append({"type": "image_url", "image_url": {"url": url}})
        return content

    def post(self, request: Request, options: Options) -> Reply:
        body, content = dict(options), [*request.prefix, *self.encode([request.text])]
        if (mark := body.pop("prompt_cache_breakpoint", None)) and content:
            end = max(len(request.prefix) - 1, 0)
            content[end] = content[end] | {"prompt_cache_breakpoint": mark}
        if (top := body.pop("top_logprobs", None)) and request.logprobs:
            body |= {"logprobs": True, "top_logprobs": top}
        if self.kind == "OpenAI":
            body["max_completion_tokens"] = max(request.max_tokens, SHORT_REPLY)
        else:
            body["max_tokens"] = request.max_tokens
        if self.kind == "llama.cpp" and request.slot is not None:
            body["id_slot"] = request.slot
        system = [{"role": "system", "content": request.system}] if request.system else []
        body |= {"model": self.model, "messages": [*system, {"role": "user", "content": content}]}
        return self._call("/chat/completions", Completion, body).reply()

    def _call(self, path: str, shape: type[Shape], body: Options | None = None) -> Shape:
        # The SDK's typed methods walk every message in Python, which would limit the request rate.
        try:
            if body is None:
                raw = self.client.get(path, cast_to=bytes)
            else:
                raw = self.client.post(path, cast_to=bytes, body=body)
        except openai.APIStatusError as error:
            raise self.failure(error.status_code, error.response.text) from None
        except openai.APIConnectionError as error:
            raise self.failure(None, str(error.__cause__ or error)) from None
        try:
            return shape.model_validate_json(raw)
        except ValidationError:
            text = self.address.hide_key(raw.decode(errors="replace"))
            raise ReplyError(f"{self.address.url} sent a malformed reply: {text[:200]!r}") from None
