"""Refuse a model whose files would lead transformers to a pickle, to code, or out of the model's folder."""

import json
from collections.abc import Iterator
from pathlib import Path

from sightcheck.errors import ModelUnavailableError

_NAMES_OTHER_FILES = {
    "audio_tokenizer",
    "audio_tokenizer_name_or_path",
    "base_model_name_or_path",
    "configuration_files",
    "fast_tokenizer_files",
    "gguf_file",
    "init_inputs",
    "transformers_weights",
}
_MAY_BE_A_PATH = {"vocab", "merges"}
_MAY_BE_A_KERNEL = ("attn_implementation", "experts_implementation")
_SETTINGS = ("*config*.json", "*.index.json", "special_tokens_map.json", "*/*token*_*.json")


def vet_model(folder: Path) -> None:
    """`trust_remote_code=False` and `use_safetensors=True` stop none of these."""
    for path in sorted({path for pattern in _SETTINGS for path in folder.glob(pattern)}):
        try:
            if path.name == "adapter_config.json":
                raise ValueError("it is an adapter's. Merge the adapter into its base model")
            json.loads(path.read_bytes(), object_pairs_hook=_vet_table)
        except (OSError, ValueError, RecursionError) as error:
            raise ModelUnavailableError(f"{path} cannot be used: {error}.") from None


def _vet_table(pairs: list[tuple[str, object]]) -> dict[str, object]:
    for key, value in pairs:
        if (key in _NAMES_OTHER_FILES and value) or (key in _MAY_BE_A_PATH and isinstance(value, str)):
            raise ValueError(f"its {key} would load other files. Take that out")
        for text in _texts(value):
            if key.endswith(_MAY_BE_A_KERNEL) and "/" in text:
                raise ValueError(f"its {key} would download and run {text!r:.80}. Take that out")
            if key == "weight_map" and not (text.endswith(".safetensors") and text == Path(text).name):
                raise ValueError(f"{text!r:.80} is not a safetensors file beside it")
    return dict(pairs)


def _texts(value: object) -> Iterator[str]:
    return (
        each for each in (value.values() if isinstance(value, dict) else [value]) if isinstance(each, str)
    )
