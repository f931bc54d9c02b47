"""Files and tensors to frames and sound on one clock."""

from sightcheck.media.colour import resize
from sightcheck.media.decoding import check_sample, decode, load
from sightcheck.media.encoding import encode_clip, encode_picture, save_clip
from sightcheck.media.inputs import content_digest, sample_digest
from sightcheck.media.media import SAMPLE_RATE, Footage, Frame, Media, crop
from sightcheck.media.pixels import Pixels
from sightcheck.media.scene import Sampling, Scene

__all__ = [
    "SAMPLE_RATE",
    "Footage",
    "Frame",
    "Media",
    "Pixels",
    "Sampling",
    "Scene",
    "check_sample",
    "content_digest",
    "crop",
    "decode",
    "encode_clip",
    "encode_picture",
    "load",
    "resize",
    "sample_digest",
    "save_clip",
]
