"""A Hugging Face vision-language model that replies to situations."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from sightcheck.coevolve.situations import ACTION, Reply
from sightcheck.errors import SampleError, UsageError
from sightcheck.media import Sampling, load
from sightcheck.models import weights
from sightcheck.runs.scorer import batched
from sightcheck.types import Sample

PROMPT = "{instruction}\nSay what you see, what you will do and why. End with `Action:` and the action."


class Policy:
    def __init__(
        self,
        name: str,
        *,
        prompt: str = PROMPT,
        actions: Sequence[str] = (),
        max_tokens: int = 128,
        batch_size: int = 16,
        sampling: Sampling | None = None,
        device: str | None = None,
    ) -> None:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        self.device = weights.pick_device(device)
        # Small updates are lost in bfloat16 weights. On a GPU the trainer computes in it all the same.
        self.model = weights.load_pretrained(AutoModelForImageTextToText, name, self.device, "float32")
        self.processor = weights.load_processor(AutoProcessor, name)
        self._prompt, self._actions, self._sampling = prompt, actions, sampling or Sampling()
        self.max_tokens, self.batch_size = max_tokens, batch_size

    def inputs(self, sample: Sample) -> dict[str, Any]:
        """The columns `prompt` and `images`, as TRL takes them. A clip is shown as its sampled frames."""
        try:
            images = [
                Image.fromarray(f) for each in sample.sources for f in load(each, self._sampling).frames
            ]
        except SampleError as error:
            raise UsageError(f"The policy cannot be shown its frames: {error}") from error
        text = {"type": "text", "text": self._prompt.replace("{instruction}", sample.instruction)}
        content = [*({"type": "image"} for _ in images), text]
        return {"prompt": [{"role": "user", "content": content}], "images": images}

    def read(self, completion: str) -> Reply:
        """Without the action that was asked for it counts as empty, or dropping it would escape the match."""
        reply = Reply.of(completion)
        if self._actions:
            return reply if reply.action in self._actions else Reply("")
        return reply if reply.action or ACTION not in self._prompt else Reply("")

    def reply(self, samples: Sequence[Sample], count: int = 1, temperature: float = 0) -> list[list[Reply]]:
        """`count` replies to each sample. At temperature 0 there is one, the greedy one."""
        import torch

        self.model.eval()
        sampled = {"temperature": temperature, "top_k": 0, "top_p": 1.0}
        texts: list[str] = []
        for batch in batched(map(self.inputs, samples), max(1, self.batch_size // count)):
            prompts = self.processor.apply_chat_template(
                [each["prompt"] for each in batch], add_generation_prompt=True, tokenize=False
            )
            start = self.processor.tokenizer.bos_token
            inputs = self.processor(
                text=[prompt for prompt in prompts for _ in range(count)],
                images=[each["images"] for each in batch for _ in range(count)],
                add_special_tokens=not (start and prompts[0].startswith(start)),
                padding=True,
                padding_side="left",
                return_tensors="pt",
            ).to(self.device)
            with torch.no_grad():
                tokens = self.model.generate(
                    **inputs,
                    max_new_tokens=self.max_tokens,
                    use_cache=True,
                    do_sample=temperature > 0,
                    **(sampled if temperature else {}),
                )
            written = tokens[:, inputs["input_ids"].shape[1] :]
            texts += self.processor.batch_decode(written, skip_special_tokens=True)
        return list(batched(map(self.read, texts), count))

    def save(self, folder: Path) -> None:
        """A whole model, for `from_pretrained`. An adapter is merged in, so this ends its training."""
        if hasattr(self.model, "merge_and_unload"):
            self.model = self.model.merge_and_unload()
        self.processor.save_pretrained(folder)
        self.model.save_pretrained(folder)
