"""Files and tensors to frames and sound on one clock."""

from sightcheck.media.media import SAMPLE_RATE, Footage, Frame, Media, crop
from sightcheck.media.scene import Sampling, Scene

__all__ = ["SAMPLE_RATE", "Footage", "Frame", "Media", "Sampling", "Scene", "crop"]
