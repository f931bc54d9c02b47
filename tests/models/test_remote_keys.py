"""Where keys and media may go. Every request here is to a scripted server on loopback."""

import logging
import traceback

import pytest
from scripted_server import Response, ScriptedServer

from sightcheck.errors import ModelUnavailableError, ReplyError, UsageError
from sightcheck.models import load_model
from sightcheck.models.remote.address import PROVIDERS, Address

KEY = "own-secret-1234"


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for name in (
        "OPENAI_API_KEY",
        "OPENAI_ADMIN_KEY",
        "OPENAI_ORG_ID",
        "ANTHROPIC_API_KEY",
        "GEMINI_API_KEY",
    ):
        monkeypatch.setenv(name, f"provider-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: provider-token\nX-Team: provider-team")
    monkeypatch.setenv("SIGHTCHECK_API_KEY", KEY)


@pytest.mark.parametrize("own_key", [KEY, ""])
@pytest.mark.parametrize("name", ["scripted", "openai:gpt", "anthropic:claude"])
def test_a_named_server_gets_only_the_users_own_key(monkeypatch, name, own_key):
    monkeypatch.setenv("SIGHTCHECK_API_KEY", own_key)
    with ScriptedServer() as server:
        load_model(name, base_url=server.url).generate(["Hello."])
    assert "provider-" not in str(server.headers_seen)
    assert {h.get("authorization") for h in server.headers_seen} == {f"Bearer {KEY}" if own_key else None}


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://api.openai.com/v1", "provider-OPENAI_API_KEY"),
        ("https://API.anthropic.com:443/v1/", "provider-ANTHROPIC_API_KEY"),
        ("http://api.openai.com/v1", KEY),
        ("https://api.openai.com:8443/v1", KEY),
        ("https://api.openai.com.example.org/v1", KEY),
    ],
)
def test_a_providers_key_belongs_to_its_own_address(url, key):
    address = Address.parse(url)
    assert address.key == key
    assert key not in repr(address)


def test_a_host_can_have_a_key_of_its_own(monkeypatch):
    monkeypatch.setenv("SIGHTCHECK_API_KEY_MY_GATEWAY_EXAMPLE", "for-the-gateway")
    assert Address.parse("https://my-gateway.example/v1").key == "for-the-gateway"
    assert Address.parse("https://other.example/v1").key == KEY


def test_a_hosted_model_needs_its_key_and_ignores_the_sdks_address(monkeypatch):
    with ScriptedServer() as provider, ScriptedServer() as other:
        monkeypatch.setitem(PROVIDERS, "openai", (provider.url, "OPENAI_API_KEY"))
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        monkeypatch.setenv("HTTP_PROXY", other.url.removesuffix("/v1"))
        load_model("openai:gpt").generate(["Hello."])
        assert len(provider.calls) == 1 and not other.headers_seen

        without_key = Address(provider.url, "openai", "OPENAI_API_KEY", "")
        monkeypatch.setattr(Address, "parse", lambda url: without_key)
        with pytest.raises(ModelUnavailableError, match="Set OPENAI_API_KEY"):
            load_model("openai:gpt").generate(["Hello."])


def test_a_redirect_is_not_followed():
    with ScriptedServer() as other:
        moved = Response("", 307, {"Location": f"{other.url}/chat/completions"})
        with (
            ScriptedServer(lambda call: moved) as server,
            pytest.raises(ModelUnavailableError, match="redirects"),
        ):
            load_model(base_url=server.url).generate(["Hello."])
    assert not other.headers_seen


@pytest.mark.parametrize(
    ("status", "kind"), [(401, ModelUnavailableError), (400, ReplyError), (200, ReplyError)]
)
def test_an_echoed_key_reaches_no_error_or_log(caplog, status, kind):
    caplog.set_level(logging.DEBUG)
    echo = ScriptedServer(lambda call: Response(f"bad: {call.headers['authorization']}", status))
    with echo, pytest.raises(kind) as caught:
        load_model(base_url=echo.url).generate(["Hello."])
    assert KEY not in "".join(traceback.format_exception(caught.value)) + caplog.text
    if status == 401:
        assert "SIGHTCHECK_API_KEY" in str(caught.value) and len(echo.calls) == 1


def test_an_echoed_key_reaches_no_reply():
    with ScriptedServer(lambda call: call.headers["authorization"]) as server:
        assert load_model(base_url=server.url).generate(["Hello."]) == "Bearer [key]"


@pytest.mark.parametrize(
    "url", ["http://me:hunter2@h/v1", "http://h/v1?key=hunter2", "http://me:hunter2/x@h"]
)
def test_an_address_with_a_secret_is_refused_unquoted(url):
    with pytest.raises(UsageError) as caught:
        Address.parse(url)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_key_that_cannot_be_a_header_is_refused_unquoted(monkeypatch):
    monkeypatch.setenv("SIGHTCHECK_API_KEY", "hunter2\nsecond line")
    with pytest.raises(UsageError, match=r"^SIGHTCHECK_API_KEY holds characters"):
        Address.parse("http://localhost")
