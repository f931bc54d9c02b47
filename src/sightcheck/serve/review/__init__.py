"""A local page that collects the labels a judge would learn most from."""

from sightcheck.serve.review.app import ReviewServer
from sightcheck.serve.review.choosing import Queue, choose
from sightcheck.serve.review.labels import LabelFile

__all__ = ["LabelFile", "Queue", "ReviewServer", "choose"]
