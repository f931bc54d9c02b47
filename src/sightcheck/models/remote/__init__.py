"""Models on servers: the user's own, or a provider's."""

from sightcheck.models.remote.model import RemoteModel
from sightcheck.models.remote.server import Usage

__all__ = ["RemoteModel", "Usage"]
