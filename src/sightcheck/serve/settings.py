"""What the operator decides."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path

from sightcheck.errors import UsageError
from sightcheck.rollouts.wire import TOKEN_VARIABLE

MIN_TOKEN = 16


@dataclass(frozen=True)
class ServerSettings:
    host: str = "127.0.0.1"
    port: int = 8400
    token: str = field(default="", repr=False)
    folders: Sequence[Path] = ()
    """Where clients may name files. Relative paths start at the first."""
    max_request_bytes: int = 512 << 20
    queue: int = 1024
    """Most samples waiting."""
    video_fps: float | None = None
    """Of the clips sent to `/compute`, whose protocol has no place for it."""
    log_to: Path | None = None
    log_share: float = 0.02
    decode_timeout: float = 120.0

    def __post_init__(self) -> None:
        if not (self.token or is_loopback(self.host)):
            raise UsageError(f"Other machines could reach {self.host}. Set {TOKEN_VARIABLE} to a secret.")
        if self.token and not (len(self.token) >= MIN_TOKEN and self.token.isascii()):
            raise UsageError(f"{TOKEN_VARIABLE} needs at least {MIN_TOKEN} characters, all ASCII.")
        for folder in self.folders:
            if not folder.is_dir():
                raise UsageError(f"{folder} is not a folder.")
        if self.video_fps is not None and not 0 < self.video_fps < 10_000:
            raise UsageError(f"A frame rate of {self.video_fps} cannot be right.")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"
