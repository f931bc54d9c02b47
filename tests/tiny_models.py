"""Tiny random models of the real classes, with real processors, built without a download."""

from pathlib import Path

import numpy as np
import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from sightcheck.media import Media

FAMILIES = ["smolvlm", "idefics3", "qwen2.5-vl", "qwen3-vl", "qwen3.5", "gemma3", "gemma4"]

TEXT = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 16,
    "max_position_embeddings": 1024,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
VISION = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2}
QWEN_VISION = {"hidden_size": 32, "intermediate_size": 48, "depth": 2, "num_heads": 2, "out_hidden_size": 32}
# A window shorter than any prompt, so that ignoring it shows.
SLIDING = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 24}


def picture(seed, height=32, width=32):
    return Media([np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8)])


def clip(seed, times=(0.0, 0.5, 1.0, 1.5), duration=2.0):
    return Media([picture(seed * 100 + n, 32, 48).frames[0] for n in range(len(times))], times, duration)


def save_tiny_model(family, folder: Path) -> str:
    """Write a model folder that LocalModel loads like any other."""
    config, processor = BUILDERS[family]()
    config.get_text_config().vocab_size = len(processor.tokenizer)
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        network = hf.AutoModelForImageTextToText.from_config(config)
        # The usual initialisation is so small that every answer would be a half, right or wrong.
        for name, weight in network.named_parameters():
            if weight.ndim > 1:
                weight.normal_(std=weight[0].numel() ** -0.5)
            elif name.endswith("A_log"):
                weight.fill_(-3)  # recurrent state fades slowly, so that a leak shows
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def _tokenizer(more_words=(), **named):
    """Byte-level, with a few merges, and with single tokens for the answers."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    words = "yes no Yes No Does the image show Is a cup red Answer or user assistant".split()  # noqa: SIM905
    trainer = trainers.BpeTrainer(
        special_tokens=["<pad>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([f"{word} {word}" for word in (*words, *more_words)], trainer)
    tokenizer.add_tokens(["<think>", "</think>"])
    return hf.TokenizersBackend(
        tokenizer_object=tokenizer,
        pad_token="<pad>",
        bos_token="<|im_start|>",
        eos_token="<|im_end|>",
        extra_special_tokens=named,
    )


def _template(image, video=""):
    return (
        "{% for message in messages %}<|im_start|>{{ message.role }}\n{% for part in message.content %}"
        f"{{% if part.type == 'image' %}}{image}{{% elif part.type == 'video' %}}{video}"
        "{% else %}{{ part.text }}{% endif %}{% endfor %}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
        "{% if enable_thinking is not defined or enable_thinking %}<think>{% endif %}"
    )


def _smolvlm():
    tokenizer = _tokenizer(
        image_token="<image>",
        video_token="<video>",
        fake_image_token="<fake_token_around_image>",
        global_image_token="<global-img>",
    )
    size = {"size": {"longest_edge": 64}, "max_image_size": {"longest_edge": 32}}
    processor = hf.SmolVLMProcessor(
        hf.SmolVLMImageProcessor(**size),
        tokenizer,
        hf.SmolVLMVideoProcessor(**size),
        image_seq_len=4,
        chat_template=_template("<image>", "<video>"),
    )
    config = hf.SmolVLMConfig(
        text_config={**TEXT, "model_type": "llama"},
        vision_config={**VISION, "image_size": 32, "patch_size": 8},
        image_token_id=tokenizer.image_token_id,
        pad_token_id=0,
    )
    return config, processor


def _idefics3():
    """The class of the first SmolVLM models."""
    processor = hf.Idefics3Processor(
        hf.Idefics3ImageProcessor(size={"longest_edge": 64}, max_image_size={"longest_edge": 32}),
        _tokenizer(global_image_token="<global-img>"),
        image_seq_len=4,
        chat_template=_template("<image>"),
    )
    config = hf.Idefics3Config(
        text_config={**TEXT, "model_type": "llama"},
        vision_config={**VISION, "image_size": 32, "patch_size": 8},
        image_token_id=processor.image_token_id,
        pad_token_id=0,
    )
    return config, processor


def qwen_processor(processor_class, video_processor_class, size, more_words=()):
    """And the numbers of its marks, as a config names them."""
    names = {
        "image_token": "<|image_pad|>",
        "video_token": "<|video_pad|>",
        "vision_start_token": "<|vision_start|>",
        "vision_end_token": "<|vision_end|>",
    }
    tokenizer = _tokenizer(more_words, **names)
    processor = processor_class(
        hf.Qwen2VLImageProcessor(**size),
        tokenizer,
        video_processor_class(**size),
        chat_template=_template(*(f"<|vision_start|><|{k}_pad|><|vision_end|>" for k in ("image", "video"))),
    )
    return processor, {f"{name}_id": tokenizer.convert_tokens_to_ids(token) for name, token in names.items()}


def _qwen(config_class, processor_class, video_processor_class, text, vision):
    size = {"patch_size": 8, "size": {"shortest_edge": 16 * 16, "longest_edge": 128 * 128}}
    processor, marks = qwen_processor(processor_class, video_processor_class, size)
    rope = {
        "rope_type": "default",
        "rope_theta": 100.0,
        "mrope_section": [4, 2, 2],
        "partial_rotary_factor": 1.0,
    }
    config = config_class(
        text_config={**TEXT, "rope_parameters": rope, **text},
        vision_config={**QWEN_VISION, "patch_size": 8, **vision},
        **marks,
    )
    return config, processor


def _qwen2_5():
    vision = {"window_size": 32, "fullatt_block_indexes": [1]}
    return _qwen(hf.Qwen2_5_VLConfig, hf.Qwen2_5_VLProcessor, hf.Qwen2VLVideoProcessor, {}, vision)


def _qwen3():
    vision = {"num_position_embeddings": 16, "deepstack_visual_indexes": [0, 1]}
    return _qwen(hf.Qwen3VLConfig, hf.Qwen3VLProcessor, hf.Qwen3VLVideoProcessor, {}, vision)


def _qwen3_5():
    text = {
        "layer_types": ["linear_attention", "full_attention"],
        "linear_key_head_dim": 8,
        "linear_value_head_dim": 8,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
    }
    vision = {"num_position_embeddings": 16}
    return _qwen(hf.Qwen3_5Config, hf.Qwen3VLProcessor, hf.Qwen3VLVideoProcessor, text, vision)


def _gemma3():
    tokenizer = _tokenizer(
        boi_token="<start_of_image>", eoi_token="<end_of_image>", image_token="<image_soft_token>"
    )
    processor = hf.Gemma3Processor(
        hf.Gemma3ImageProcessor(size={"height": 32, "width": 32}),
        tokenizer,
        chat_template=_template("<start_of_image>"),
        image_seq_length=4,
    )
    config = hf.Gemma3Config(
        text_config={**TEXT, **SLIDING, "query_pre_attn_scalar": 16},
        vision_config={**VISION, "image_size": 32, "patch_size": 8, "vision_use_head": False},
        mm_tokens_per_image=4,
        tie_word_embeddings=False,
        boi_token_index=tokenizer.boi_token_id,
        eoi_token_index=tokenizer.eoi_token_id,
        image_token_index=tokenizer.image_token_id,
    )
    return config, processor


def _gemma4():
    tokenizer = _tokenizer(
        boi_token="<|image>",
        eoi_token="<image|>",
        image_token="<|image|>",
        boa_token="<|audio>",
        eoa_token="<audio|>",
        audio_token="<|audio|>",
    )
    size = {"patch_size": 4, "max_soft_tokens": 70}
    processor = hf.Gemma4Processor(
        hf.Gemma4AudioFeatureExtractor(),
        hf.Gemma4ImageProcessor(**size),
        tokenizer,
        hf.Gemma4VideoProcessor(**size),
        chat_template=_template("<|image|>", "<|video|>"),
    )
    text = {
        "num_hidden_layers": 4,
        "layer_types": SLIDING["layer_types"] * 2,
        "num_kv_shared_layers": 2,
        "global_head_dim": 16,
        "hidden_size_per_layer_input": 8,
        "vocab_size_per_layer_input": len(tokenizer),
        "final_logit_softcapping": 2.0,
        "use_bidirectional_attention": "vision",
    }
    vision = {"num_key_value_heads": 2, "head_dim": 16, "position_embedding_size": 128}
    config = hf.Gemma4Config(
        text_config={**TEXT, **SLIDING, **text},
        vision_config={**VISION, **vision, "patch_size": 4},
        image_token_id=tokenizer.image_token_id,
        video_token_id=processor.video_token_id,
        audio_token_id=tokenizer.audio_token_id,
    )
    return config, processor


BUILDERS = dict(
    zip(FAMILIES, [_smolvlm, _idefics3, _qwen2_5, _qwen3, _qwen3_5, _gemma3, _gemma4], strict=True)
)
