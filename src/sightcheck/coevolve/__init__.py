"""Improve a policy, its curriculum and its judge together."""

from sightcheck.coevolve.anchor import CrossEncoder
from sightcheck.coevolve.boundary import Boundary, Scored
from sightcheck.coevolve.queries import NeedsLabels
from sightcheck.coevolve.rounds import Coevolution
from sightcheck.coevolve.state import State

__all__ = ["Boundary", "Coevolution", "CrossEncoder", "NeedsLabels", "Scored", "State"]
