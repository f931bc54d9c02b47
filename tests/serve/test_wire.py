import msgpack
import pytest
from pydantic import ValidationError

from sightcheck.rollouts import wire
from sightcheck.serve.schemas import ComputeRequest, ScoreRequest


def test_many_bad_items_make_few_errors():
    row = {"instruction": "A cup.", "candidate": "cup.png", "source": [{}] * 1000}
    for read in (
        lambda: wire.unpack(msgpack.packb({"media": [{}] * 1000, "samples": []})),
        lambda: ScoreRequest(samples=[row]),
        lambda: ComputeRequest(prompt=["A cup."], video=[[0] * 1000]),
    ):
        with pytest.raises(ValidationError) as refused:
            read()
        assert refused.value.error_count() < 5


def test_a_request_of_too_many_values_is_refused_while_it_is_read(monkeypatch):
    monkeypatch.setattr(wire, "MAX_VALUES", 1000)
    with pytest.raises(ValueError, match="over 1,000 values"):
        wire.unpack(msgpack.packb({"media": [[{}] * 600] * 2, "samples": []}))
