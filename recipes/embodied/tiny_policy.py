"""A tiny LLaVA with a vocabulary of words, supervised on the demonstrations until it levels off."""

import json
from collections import Counter
from copy import deepcopy
from itertools import count
from pathlib import Path

import torch
import transformers as hf
from PIL import Image
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

from sightcheck.metrics import split

TEMPLATE = (
    "{% for message in messages %}{% for part in message.content %}"
    "{% if part.type == 'image' %}<image>{% else %}{{ part.text }}{% endif %}"
    "{% endfor %}<end>{% endfor %}"
)
SIZE, COMPONENTS, WIDTH = 16, 96, 64
"""The picture is one patch of SIZE pixels a side, which becomes one token."""
BATCH, STEPS_A_CHECK = 32, 100
HALVINGS = 4
"""The learning rate halves at each check that brings no gain. After this many, it has levelled off."""


def build(texts: list[str]) -> tuple[hf.LlavaForConditionalGeneration, hf.LlavaProcessor]:
    # A word keeps the space before it, so that joining words gives the text back.
    splitter = pre_tokenizers.Split(Regex(r" ?\w+|\W"), "isolated")
    words = sorted({word for text in set(texts) for word, _ in splitter.pre_tokenize_str(text)})
    vocabulary = {word: n for n, word in enumerate(["<pad>", "<end>", "<unk>", "<image>", *words])}
    backend = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    backend.pre_tokenizer, backend.decoder = splitter, decoders.Fuse()
    tokenizer = hf.TokenizersBackend(
        tokenizer_object=backend,
        pad_token="<pad>",
        eos_token="<end>",
        unk_token="<unk>",
        extra_special_tokens={"image_token": "<image>"},
    )
    pictures = hf.SiglipImageProcessor(size={"height": SIZE, "width": SIZE})
    processor = hf.LlavaProcessor(pictures, tokenizer, patch_size=SIZE, chat_template=TEMPLATE)
    shape = {"intermediate_size": 2 * WIDTH, "num_attention_heads": 4}
    ends = {"pad_token_id": 0, "bos_token_id": None, "eos_token_id": 1}
    config = hf.LlavaConfig(
        vision_config=hf.SiglipVisionConfig(
            **shape,
            hidden_size=COMPONENTS,
            num_hidden_layers=1,
            image_size=SIZE,
            patch_size=SIZE,
            vision_use_head=False,
        ),
        text_config=hf.LlamaConfig(
            **shape, **ends, hidden_size=WIDTH, num_hidden_layers=2, vocab_size=len(vocabulary)
        ),
        image_token_id=vocabulary["<image>"],
        vision_feature_select_strategy="full",
        vision_feature_layer=-1,
    )
    return hf.LlavaForConditionalGeneration(config), processor


def whiten(model: hf.LlavaForConditionalGeneration, pixels: torch.Tensor) -> None:
    """In place of pretraining: the frames' principal components, all as loud, or a rare car is lost."""
    [layer] = (module for module in model.modules() if isinstance(module, torch.nn.Conv2d))
    _, spreads, directions = torch.pca_lowrank(pixels.flatten(1), COMPONENTS, niter=4)
    weight = (directions / (spreads / len(pixels) ** 0.5 + 0.02)).T
    layer.requires_grad_(False)
    layer.weight[:], layer.bias[:] = weight.reshape_as(layer.weight), -weight @ pixels.flatten(1).mean(0)


def supervise(pool: Path, output: Path, most_steps: int | None = None) -> list[float]:
    """Saves the policy with the lowest loss on held-out episodes, and returns that loss at each check."""
    torch.manual_seed(0)
    rows = [json.loads(line) for line in pool.read_text().splitlines()]
    replies = [f"{row['response']} Action: {row['action']}" for row in rows]
    model, processor = build([rows[0]["instruction"], *replies])
    prompt = f"<image>{rows[0]['instruction']}<end>"
    frames = [Image.open(pool.parent / row["source"]).convert("RGB") for row in rows]
    texts = [f"{prompt}{reply}<end>" for reply in replies]
    data = dict(processor(text=texts, images=frames, padding=True, return_tensors="pt"))
    data["labels"] = data["input_ids"].masked_fill(data["attention_mask"] == 0, -100)
    data["labels"][:, : len(processor(text=prompt, images=frames[0])["input_ids"][0])] = -100
    train, held = map(torch.tensor, split([row["group"] for row in rows], 0.92))
    sizes = Counter(row["scenario"] for row in rows)
    chances = torch.tensor([sizes[rows[n]["scenario"]] ** -0.5 for n in train])  # more of the rare scenarios

    def some(size: int) -> torch.Tensor:
        return train[torch.multinomial(chances, size, replacement=True)]

    whiten(model, data["pixel_values"][some(4000)])

    def loss(chosen: torch.Tensor) -> torch.Tensor:
        return model(**{name: values[chosen] for name, values in data.items()}).loss

    optimizer = torch.optim.AdamW(model.parameters(), 2e-3, weight_decay=0.1, fused=True)
    losses, best, stalls = [], {}, 0
    for step in count(1):
        loss(some(BATCH)).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if step % STEPS_A_CHECK and step != most_steps:
            continue
        with torch.no_grad():
            losses.append(loss(held).item())
        if losses[-1] == min(losses):
            best = deepcopy(model.state_dict())
        else:
            stalls += 1
            optimizer.param_groups[0]["lr"] /= 2
        if stalls > HALVINGS or step == most_steps:
            break
    model.load_state_dict(best)
    processor.save_pretrained(output)
    model.save_pretrained(output)
    return losses
