"""The real Gemini SDK against a scripted server on loopback."""

import base64
import io
import math
import sys

import av
import numpy as np
import pytest
from scripted_server import DROP, Response, ScriptedServer

from sightcheck.errors import ModelUnavailableError, ReplyError
from sightcheck.media import SAMPLE_RATE, Media, Sampling, decode, save_clip
from sightcheck.models import Ask, load_model
from sightcheck.types import Sample

pytest.importorskip("google.genai")

PICTURE = Media([np.zeros((32, 32, 3), np.uint8)])


def said(text, yes=None, finish="STOP"):
    candidate = {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": finish}
    if yes:
        top = [{"token": t, "logProbability": math.log(p)} for t, p in (("Yes", yes), ("No", 1 - yes))]
        candidate["logprobsResult"] = {"topCandidates": [{"candidates": top}]}
    usage = {"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 1}
    return Response({"candidates": [candidate], "usageMetadata": usage})


def error(status, message="wrong", **more):
    return Response({"error": {"code": status, "message": message, **more}}, status)


def gemini(reply, rejects=lambda config: False):
    def script(call):
        config = call.body["generationConfig"]
        if rejects(config):
            return error(400)
        if "snow" in call.body["contents"][0]["parts"][-1]["text"]:
            return said("Yes", 0.99 if config.get("responseLogprobs") else None)
        return reply

    return ScriptedServer(script)


def load(server):
    return load_model("gemini:flash", base_url=server.url.removesuffix("/v1"))


@pytest.fixture(autouse=True)
def no_back_off(monkeypatch):
    monkeypatch.setattr("google.genai._api_client._RETRY_MAX_DELAY", 0.001)


def test_a_clip_goes_as_video_with_its_sound(tmp_path):
    tone = 0.3 * np.sin(np.arange(SAMPLE_RATE) / 5)
    save_clip(tmp_path / "a.mp4", [np.full((64, 64, 3), 20 * n, np.uint8) for n in range(8)], 8, tone)
    clip = decode(Sample("A tone.", tmp_path / "a.mp4"), Sampling()).candidate
    with gemini(said("Yes", 0.8)) as server:
        model = load(server)
        assert model.ask([Ask([clip], ["Is there a tone?"])]) == [[pytest.approx(0.8)]]
    assert model.hears and not model.hard_answers
    assert model.usage.cached_tokens == 120
    video = server.calls[-1].body["contents"][0]["parts"][0]
    assert video["videoMetadata"]["fps"] == pytest.approx(len(clip.frames) / clip.duration)
    with av.open(io.BytesIO(base64.urlsafe_b64decode(video["inlineData"]["data"]))) as sent:
        assert sent.streams.video and sent.streams.audio


def test_a_model_that_rejects_logprobs_and_a_zero_budget_answers_jointly():
    def rejects(config):
        return "logprobs" in config or 0 in config.get("thinkingConfig", {}).values()

    with gemini(said("10"), rejects) as server:
        model = load(server)
        assert model.ask([Ask([PICTURE], ["A?", "B?"])]) == [[1, 0]]
    assert model.hard_answers
    assert list(server.calls[-1].body["generationConfig"]["thinkingConfig"].values()) == ["MINIMAL"]


@pytest.mark.parametrize(
    "reply",
    [
        Response({"promptFeedback": {"blockReason": "SAFETY"}}),
        said("No", 0.1, finish="SAFETY"),
        Response("<html>"),
        Response({"candidates": "none"}),
        error(429),
        error(503),
        DROP,
    ],
)
def test_a_fault_is_an_error_after_three_attempts(reply):
    with gemini(reply) as server:
        (result,) = load(server).ask([Ask([PICTURE], ["Is it red?"])])
    assert isinstance(result, ReplyError)
    assert sum("Is it red?" in str(call.body) for call in server.calls) == 3


def test_a_wrong_key_stops_the_run_and_googles_key_stays_home(monkeypatch):
    for name in ("GEMINI_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, "provider-key")
    server = ScriptedServer(lambda call: error(400, details=[{"reason": "API_KEY_INVALID"}]))
    with server, pytest.raises(ModelUnavailableError, match="refused the key"):
        load(server).generate(["Hello."])
    assert len(server.calls) == 1 and "provider-key" not in str(server.calls)


def test_a_redirect_is_not_followed():
    with ScriptedServer() as other:
        server = gemini(Response("", 307, {"Location": other.url}))
        with server, pytest.raises(ModelUnavailableError, match="redirects"):
            load(server).generate(["Hello."])
    assert not other.headers_seen


def test_a_missing_sdk_names_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "google.genai", None)
    monkeypatch.delattr("google.genai")
    with ScriptedServer() as server, pytest.raises(ModelUnavailableError, match="pip install google-genai"):
        load(server).generate(["Hello."])
