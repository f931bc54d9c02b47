"""English grammar for an agent's response: what it claims to see, and what it says it will do."""

from sightcheck.responses.motion import action_text

__all__ = ["action_text"]
