from types import SimpleNamespace

import pytest
from huggingface_hub import constants
from pictures import square
from scripted import ScriptedModel
from staging import photo

from sightcheck import Judge
from sightcheck.experts import (
    _clap,
    _encoders,
    _pretrained,
    _whisper,
    content,
    encoders_fingerprint,
    experts_beside,
)
from sightcheck.experts._pretrained import CLAP, DINO, SIGLIP, USUAL_WEIGHTS, WHISPER, keep_experts_on, place
from sightcheck.media import Media


@pytest.fixture
def fingerprint_with(tmp_path, monkeypatch):
    """Downloads a model's weights, as a file of that hash, into a hub cache that starts empty."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(_pretrained, "_unusual_weights", _pretrained._unusual_weights.__wrapped__)

    def download(name, sha):
        model = tmp_path / f"models--{name.replace('/', '--')}"
        for folder in ("blobs", "refs", f"snapshots/{sha[:40]}"):
            (model / folder).mkdir(parents=True, exist_ok=True)
        (model / "refs/main").write_text(sha[:40])
        (model / "blobs" / sha).touch()
        (model / "snapshots" / sha[:40] / "config.json").touch()
        (model / "snapshots" / sha[:40] / "model.safetensors").symlink_to(model / "blobs" / sha)
        return encoders_fingerprint()

    return download


@pytest.mark.parametrize("name", [SIGLIP, DINO, WHISPER, CLAP])
def test_the_fingerprint_moves_with_the_weights_and_not_with_their_download(fingerprint_with, tmp_path, name):
    before = encoders_fingerprint()
    assert not any(tmp_path.iterdir())
    assert fingerprint_with(name, USUAL_WEIGHTS[0].ljust(64, "0")) == before
    assert len({before, fingerprint_with(name, "a" * 64), fingerprint_with(name, "b" * 64)}) == 3


def test_experts_go_where_the_user_said(monkeypatch):
    monkeypatch.setattr(_pretrained, "_device", None)
    monkeypatch.setattr(_pretrained, "pick_device", lambda device=None: device or "cuda")
    assert place() == ("cuda", "bfloat16")
    usual = encoders_fingerprint()
    keep_experts_on("cuda:1")
    keep_experts_on(None)
    with experts_beside(SimpleNamespace(device="cpu", precision="float32")):
        assert place() == ("cpu", "float32")
        assert encoders_fingerprint() != usual
    with experts_beside(SimpleNamespace(is_remote=True)):
        assert place().device == "cuda:1"


def test_a_judge_takes_its_experts_along(monkeypatch):
    monkeypatch.setattr(_pretrained, "_device", None)
    places, local = [], ScriptedModel()
    local.device, local.precision = "cuda:2", "float32"
    monkeypatch.setattr(content, "check", lambda scene, rubric: places.append(place()))
    judges = [Judge.load(model=ScriptedModel(), device="cuda:1"), Judge.load(model=local)]
    for judge in judges:
        judge.score("A red square.", candidate=square())
    assert places == [("cuda:1", "bfloat16"), ("cuda:2", "float32")]
    assert judges[0].fingerprint != judges[1].fingerprint


def test_every_model_loads_on_that_device(monkeypatch):
    def refuse(cls, name, device, precision):
        raise LookupError(device)

    for module in (_encoders, _clap, _whisper):
        monkeypatch.setattr(module, "load_pretrained", refuse)
    picture = Media([photo()])
    uses = [
        lambda: _encoders.embed(picture),
        lambda: _encoders.embed_caption("a lawn"),
        lambda: _encoders.patches(picture),
        lambda: _clap._embed_captions(("a lawn mower",)),
        lambda: _whisper._hint("Hello"),
    ]
    with experts_beside(SimpleNamespace(device="cuda:1")):
        for use in uses:
            with pytest.raises(LookupError, match="cuda:1"):
                use()


@pytest.mark.real
def test_a_trainers_autocast_changes_no_embedding():
    import torch

    picture, compute = _encoders._Picture(Media([photo()])), _encoders._embed_patches.__wrapped__
    plain = compute(picture, _pretrained.Place("cpu", "float32"))
    with torch.autocast("cpu", torch.bfloat16):
        assert (compute(picture, _pretrained.Place("cpu", "float32")) == plain).all()
