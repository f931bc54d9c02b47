"""Where requests go, and the one key that may go with them."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from sightcheck.errors import ModelUnavailableError, UsageError

OWN_KEY = "SIGHTCHECK_API_KEY"

# Fixed here, because the SDKs would otherwise take an address from the environment.
PROVIDERS = {
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "anthropic": ("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    "gemini": ("https://generativelanguage.googleapis.com", "GEMINI_API_KEY"),
}


@dataclass(frozen=True)
class Address:
    url: str
    provider: str | None
    """Whose own address this is, if anyone's."""
    key_variable: str
    key: str = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Address":
        # No message quotes the address: a mistyped one may hold a password.
        try:
            parts = urlsplit(url.strip())
            origin = (parts.scheme, parts.hostname, parts.port or 443)
        except ValueError:
            origin = ("", None, 0)
        if origin[0] not in ("http", "https") or not origin[1] or not url.strip().isprintable():
            raise UsageError("A server's address looks like http://localhost:8000/v1.")
        if "@" in url or parts.query or parts.fragment:
            raise UsageError(
                f"A server's address cannot hold a password or a query. Put the key in {OWN_KEY}."
            )

        if url.count("://") > 1:
            raise UsageError("Give one address at a time. For replicas, repeat --base-url.")

        for_host = f"{OWN_KEY}_{re.sub(r'[^A-Z0-9]', '_', origin[1].upper())}"
        provider, variable = None, for_host if for_host in os.environ else OWN_KEY
        for name, (home, home_variable) in PROVIDERS.items():
            if origin == ("https", urlsplit(home).hostname, 443):
                provider, variable = name, home_variable
        key = os.environ.get(variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{variable} holds characters that cannot be part of a key.")
        return cls(parts.geturl().rstrip("/"), provider, variable, key)

    @property
    def is_loopback(self) -> bool:
        return urlsplit(self.url).hostname in ("localhost", "127.0.0.1", "::1")

    def require_key(self) -> None:
        if self.provider and not self.key:
            raise ModelUnavailableError(f"Set {self.key_variable} to use {self.url}.")

    def hide_key(self, text: str) -> str:
        """Servers echo requests. A key of a few characters is a placeholder, and may be part of an answer."""
        return text.replace(self.key, "[key]") if len(self.key) >= 6 else text
