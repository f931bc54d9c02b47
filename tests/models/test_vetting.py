import json

import pytest
from tiny_models import save_tiny_model

from sightcheck.errors import ModelUnavailableError
from sightcheck.models import load_model
from sightcheck.models.vetting import vet_model


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.safetensors.index.json", {"weight_map": {"a": "pickle.bin"}}, "not a safetensors file"),
        ("model.safetensors.index.json", {"weight_map": {"a": "../b.safetensors"}}, "not a safetensors file"),
        ("config.json", {"transformers_weights": "adapter_model.bin"}, "transformers_weights"),
        ("config.json", {"text_config": {"attn_implementation": "someone/kernel"}}, "download and run"),
        ("config.json", {"attn_implementation": {"": "someone/kernel"}}, "download and run"),
        ("adapter_config.json", {"base_model_name_or_path": "/elsewhere"}, "Merge the adapter"),
        ("tokenizer_config.json", {"fast_tokenizer_files": ["../tokenizer.1.json"]}, "other files"),
        ("special_tokens_map.json", {"vocab": "/elsewhere/vocab.json"}, "other files"),
        ("processor_config.json", {"audio_tokenizer": {"audio_tokenizer_name_or_path": "/a"}}, "other files"),
    ],
)
def test_settings_that_lead_to_a_pickle_to_code_or_elsewhere(tmp_path, file, content, message):
    (tmp_path / file).write_text(json.dumps(content))
    with pytest.raises(ModelUnavailableError, match=message):
        vet_model(tmp_path)


def add_to_config(folder, **settings):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def test_a_models_own_code_is_never_run(tmp_path):
    name = save_tiny_model("smolvlm", tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = ("AutoConfig", "AutoProcessor", "AutoModelForImageTextToText")
    add_to_config(tmp_path, auto_map=dict.fromkeys(classes, "own.Class"))
    assert load_model(name).engine and not (tmp_path / "ran").exists()


def test_a_model_is_vetted_before_it_loads(tmp_path):
    name = save_tiny_model("smolvlm", tmp_path)
    add_to_config(tmp_path, transformers_weights="adapter_model.bin")
    with pytest.raises(ModelUnavailableError, match="its transformers_weights would load"):
        _ = load_model(name).engine
