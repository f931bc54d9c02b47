"""The parts of a chat server's replies that are read. The SDK does not check them, so this does."""

from typing import Any

from pydantic import BaseModel, Field

from sightcheck.models.remote.replies import Reply


class _Alternative(BaseModel):
    token: str
    logprob: float = Field(le=1e-3)


class _Position(BaseModel):
    top_logprobs: list[_Alternative] | None = None


class _Logprobs(BaseModel):
    content: list[_Position] | None = None


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Details(BaseModel):
    cached_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Details | None = None


class Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None

    def reply(self) -> Reply:
        choice, usage = self.choices[0], self.usage or _Usage()
        message, positions = choice.message, (choice.logprobs or _Logprobs()).content or []
        return Reply(
            text=message.refusal or message.content or "",
            alternatives=[
                [(a.token, a.logprob) for a in position.top_logprobs or ()] for position in positions
            ],
            cut_off=choice.finish_reason == "length",
            refused=bool(message.refusal) or choice.finish_reason in ("content_filter", "refusal"),
            reasoned=bool(message.reasoning or message.reasoning_content),
            prompt_tokens=usage.prompt_tokens or 0,
            cached_tokens=(usage.prompt_tokens_details or _Details()).cached_tokens or 0,
            completion_tokens=usage.completion_tokens or 0,
        )


class _Card(BaseModel):
    id: str
    aliases: list[str] | None = None
    owned_by: str | None = None
    root: Any = None
    created: Any = None
    meta: dict[str, Any] | None = None


class Cards(BaseModel):
    data: list[_Card] | None


class Properties(BaseModel):
    total_slots: int
