"""Gemini through its own SDK, which takes a clip as video with its sound."""

from typing import Any

from sightcheck.errors import ModelUnavailableError, ReplyError
from sightcheck.media import encode_clip
from sightcheck.models.model import Part
from sightcheck.models.remote.parts import text_and_jpegs
from sightcheck.models.remote.replies import Reply
from sightcheck.models.remote.server import ATTEMPTS, THINKING_ROOM, Options, Request, Server

_MOST_FPS = 24
_LEAST_THINKING: list[Options] = [
    {"thinking_config": config}
    for config in ({"thinking_budget": 0}, {"thinking_level": "MINIMAL"}, {"thinking_level": "LOW"})
]


class GeminiServer(Server):
    kind = "Gemini"
    hears = True
    room = THINKING_ROOM

    def new_client(self) -> Any:
        try:
            import httpx2
            from google import genai
        except ImportError:
            raise ModelUnavailableError("Gemini needs its SDK: pip install google-genai") from None

        return genai.Client(
            vertexai=False,
            api_key=self.address.key or "none",  # Given none, the SDK would read one from the environment.
            http_options={
                "base_url": self.address.url,
                "timeout": round(self.timeout * 1000),
                "retry_options": {"attempts": ATTEMPTS},
                "httpx_client": httpx2.Client(follow_redirects=False, trust_env=not self.address.is_loopback),
            },
        )

    def connect(self) -> list[list[Options]]:
        _ = self.client  # A missing SDK is named now.
        return [_LEAST_THINKING, [{"temperature": 0}], [{"logprobs": 20}, {"logprobs": 5}]]

    def encode_part(self, part: Part) -> list[Any]:
        if isinstance(part, str) or not part.is_clip or part.footage is None:
            return [
                {"text": piece}
                if isinstance(piece, str)
                else {"inline_data": {"mime_type": "image/jpeg", "data": piece}}
                for piece in text_and_jpegs(part)
            ]
        video = {"mime_type": "video/mp4", "data": encode_clip(part, max(part.frames[0].shape[:2]))}
        fps = min(len(part.frames) / part.duration, _MOST_FPS)
        return [{"inline_data": video, "video_metadata": {"fps": fps}}]

    def post(self, request: Request, options: Options) -> Reply:
        import httpx2
        from google.genai import errors

        config = options | {
            "max_output_tokens": request.max_tokens,
            "system_instruction": request.system or None,
            "automatic_function_calling": {"disable": True},
        }
        if (top := config.pop("logprobs", None)) and request.logprobs:
            config |= {"response_logprobs": True, "logprobs": top}
        contents = {"role": "user", "parts": [*request.prefix, *self.encode([request.text])]}
        try:
            return _reply(
                self.client.models.generate_content(model=self.model, contents=contents, config=config)
            )
        except errors.APIError as error:
            wrong_key = "API_KEY_INVALID" in str(error.details)  # Sent as a 400.
            raise self.failure(401 if wrong_key else error.code, str(error.message)) from None
        except (
            httpx2.RemoteProtocolError,
            httpx2.ReadError,
        ):  # The SDK does not repeat these; our callers do.
            raise ReplyError(f"{self.address.url} dropped the connection") from None
        except httpx2.RequestError as error:
            raise self.failure(None, str(error)) from None
        except (ValueError, TypeError, AttributeError):  # How the SDK meets a body of the wrong shape.
            raise ReplyError(f"{self.address.url} sent a malformed reply") from None


def _reply(response: Any) -> Reply:
    usage = response.usage_metadata
    prompt, cached, said, thought = (
        getattr(usage, f"{name}_token_count", None) or 0
        for name in ("prompt", "cached_content", "candidates", "thoughts")
    )
    candidate = response.candidates[0] if response.candidates else None  # None when the prompt was blocked.
    parts = (candidate and candidate.content and candidate.content.parts) or ()
    positions = (candidate and candidate.logprobs_result and candidate.logprobs_result.top_candidates) or ()
    return Reply(
        text="".join(part.text or "" for part in parts if not part.thought),
        # The wire format leaves out a log-probability of 0.
        alternatives=[
            [(a.token or "", min(a.log_probability or 0.0, 0.0)) for a in position.candidates or ()]
            for position in positions
        ],
        cut_off=candidate is not None and candidate.finish_reason == "MAX_TOKENS",
        refused=not candidate or candidate.finish_reason not in ("STOP", "MAX_TOKENS"),
        reasoned=thought > 0,
        prompt_tokens=prompt,
        cached_tokens=cached,
        completion_tokens=said + thought,
    )
