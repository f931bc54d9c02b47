"""Published models' shapes, with random weights. Their speed is real and their answers are not."""

import sys
from collections.abc import Iterable
from pathlib import Path

import torch
import transformers as hf

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from tiny_models import qwen_processor


def _text(width, inner, layers, heads, shared_heads, head, words, sections, turned=1.0, **more):
    rope = {"rope_type": "default", "rope_theta": 5e6, "mrope_section": sections}
    return {
        "hidden_size": width,
        "intermediate_size": inner,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": shared_heads,
        "head_dim": head,
        "vocab_size": words,
        "rope_parameters": rope | {"partial_rotary_factor": turned},
        **more,
    }


def _vision(width, inner, layers, heads, **more):
    return {"hidden_size": width, "intermediate_size": inner, "depth": layers, "num_heads": heads, **more}


def _recurrent(key_heads, value_heads, head):
    """Three layers in four are recurrent, which is the config's default."""
    heads = {"linear_num_key_heads": key_heads, "linear_num_value_heads": value_heads}
    return heads | {"linear_key_head_dim": head, "linear_value_head_dim": head}


SHAPES = {
    "qwen3-vl-2b": (
        hf.Qwen3VLConfig,
        _text(2048, 6144, 28, 16, 8, 128, 151_936, [24, 20, 20]),
        _vision(1024, 4096, 24, 16, deepstack_visual_indexes=[5, 11, 17]),
    ),
    "qwen3.5-9b": (
        hf.Qwen3_5Config,
        _text(4096, 12288, 32, 16, 4, 256, 248_320, [11, 11, 10], 0.25, **_recurrent(16, 32, 128)),
        _vision(1152, 4304, 27, 16),
    ),
    "qwen3-vl-tiny": (
        hf.Qwen3VLConfig,
        _text(32, 48, 2, 2, 1, 16, 4096, [4, 2, 2]),
        _vision(32, 48, 1, 2, deepstack_visual_indexes=[0]),
    ),
    "qwen3.5-tiny": (
        hf.Qwen3_5Config,
        _text(32, 48, 4, 2, 1, 16, 4096, [2, 1, 1], 0.5, **_recurrent(1, 2, 8)),
        _vision(32, 48, 1, 2),
    ),
}


def save_random_model(shape: str, folder: Path, device: str, texts: Iterable[str]) -> str:
    """Each word of `texts` is one token, as it would be for the real tokenizer."""
    size = {"patch_size": 16, "size": {"shortest_edge": 64**2, "longest_edge": 4096**2}}
    words = " ".join(texts).split()
    processor, marks = qwen_processor(hf.Qwen3VLProcessor, hf.Qwen3VLVideoProcessor, size, words)
    config_class, text, vision = SHAPES[shape]
    vision = vision | {"patch_size": 16, "out_hidden_size": text["hidden_size"]}
    torch.manual_seed(0)
    with torch.device(device):
        config = config_class(text_config=text, vision_config=vision, **marks)
        network = hf.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)
