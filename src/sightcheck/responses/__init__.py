"""English grammar for an agent's response: what it claims to see, and what it says it will do."""

from sightcheck.responses.appeals import find_appeal
from sightcheck.responses.claims import Claim
from sightcheck.responses.clauses import has_words
from sightcheck.responses.matching import agreement, moves_taken
from sightcheck.responses.motion import action_text
from sightcheck.responses.moves import Move, side_of
from sightcheck.responses.statement import Statement, read_response

__all__ = [
    "GRAMMAR_VERSION",
    "Claim",
    "Move",
    "Statement",
    "action_text",
    "agreement",
    "find_appeal",
    "has_words",
    "moves_taken",
    "read_response",
    "side_of",
]

GRAMMAR_VERSION = 2
"""Raised whenever a response is read differently. It is the version of the experts that rest on it."""
