"""Turn the parts of a prompt into a model's own chat text and tokens."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from jinja2 import TemplateError
from transformers import ProcessorMixin
from transformers.video_utils import VideoMetadata

from sightcheck.errors import ModelUnavailableError, SampleError
from sightcheck.media import Media
from sightcheck.models.local.tree import shared_length
from sightcheck.models.model import Part

_REPEATED_TOKEN = re.compile(r"(<[^<>]+>)\1+")


def video_metadata(clip: Media) -> Any:
    """Processors want frame numbers and a rate. Counting in milliseconds keeps the true times."""
    return VideoMetadata(
        total_num_frames=max(round(clip.duration * 1000), 1),
        fps=1000.0,
        duration=clip.duration,
        frames_indices=[round(time * 1000) for time in clip.times],
    )


class Chat:
    def __init__(self, processor: Any, *, context: int, takes_video: bool) -> None:
        self.processor = processor
        self.context = context
        self._takes_video = takes_video
        self._options = (
            {"enable_thinking": False} if "enable_thinking" in str(processor.chat_template) else {}
        )
        added = processor.tokenizer.added_tokens_decoder.values()
        # Some control tokens, such as Qwen's <think>, are not flagged as special.
        controls = [token.content for token in added if token.special or token.content.startswith("<")]
        self._control = re.compile(f"(?={'|'.join(map(re.escape, controls))})(.)", re.DOTALL)

    def spell_out(self, parts: Sequence[Part]) -> list[Part]:
        """Replace each clip that the model's tower cannot take as video with time-stamped pictures."""
        spelled: list[Part] = []
        for part in parts:
            if isinstance(part, str) or not part.is_clip or (self._takes_video and len(part.frames) > 1):
                spelled.append(part)
            else:
                spelled.extend(self._as_pictures(part))
        return spelled

    def render(self, parts: Sequence[Part], system: str = "") -> str:
        """The chat up to the start of the reply, with one mark for each picture or clip."""
        turns = [("system", [system]), ("user", parts)] if system else [("user", parts)]
        messages = [{"role": role, "content": self._content(said)} for role, said in turns]
        try:
            text: str = self.processor.apply_chat_template(
                messages, add_generation_prompt=True, tokenize=False, **self._options
            )
        except TemplateError as error:
            raise ModelUnavailableError(
                f"The model's chat template fails ({error}). Choose another model."
            ) from error
        return text

    def tokenize(self, texts: list[str], images: list[str], videos: list[str]) -> list[list[int]]:
        """Swap each mark for its placeholder tokens. The texts may differ only after the last mark.

        Texts are tokenized whole, as a join can move tokens. All but the first get shortened placeholders,
        since a clip's thousands of tokens would otherwise be spelled out for every question.
        """
        replace = self.processor.get_text_with_replacements
        short = [[_REPEATED_TOKEN.sub(r"\1", each) for each in group] for group in (images, videos)]
        full = [replace(texts[:1], images, videos)[0][0], *(replace([text], *short)[0][0] for text in texts)]
        encoded = self.processor.tokenizer(full, add_special_tokens=self.lacks_start(texts[0]), verbose=False)
        first, *rows = encoded["input_ids"]
        shared = shared_length(min(rows), max(rows))
        return [first[: len(first) - len(rows[0]) + shared] + row[shared:] for row in rows]

    def kinds(self, tokens: list[int]) -> list[int]:
        """0 for text, 1 for a picture, 2 for a clip. Idefics3 overrides this with another signature."""
        return list(ProcessorMixin.create_mm_token_type_ids(self.processor, [tokens])[0])

    def lacks_start(self, text: str) -> bool:
        """Whether the template left it to the tokenizer to add the start token."""
        start = self.processor.tokenizer.bos_token
        return not (start and text.startswith(start))

    def check_length(self, length: int) -> None:
        if length > self.context:
            raise SampleError(
                f"The prompt takes {length:,} tokens and the model reads {self.context:,}. "
                "Use fewer frames, smaller pictures or less text."
            )

    def _content(self, parts: Sequence[Part]) -> list[dict[str, str]]:
        content: list[dict[str, str]] = []
        for part in parts:
            if not isinstance(part, str):
                content.append({"type": "video" if part.is_clip else "image"})
            elif content and (before := content[-1].get("text")):
                touching = part[:1].strip() and before[-1].strip()
                content[-1]["text"] += f"\n{part}" if touching else part
            elif part:
                content.append({"type": "text", "text": part})
        for item in content:
            if "text" in item:
                item["text"] = self._defuse(item["text"])
        return content

    def _defuse(self, text: str) -> str:
        """Break control tokens with a zero-width space, and replace what is not valid Unicode."""
        return self._control.sub("\\1\u200b", text.encode(errors="replace").decode())

    def _as_pictures(self, clip: Media) -> Iterator[Part]:
        if type(self.processor).__name__ == "SmolVLMProcessor":
            # Its video format is pictures among captions. As pictures, frames share cached features.
            text = self.processor.replace_video_token({"video_metadata": [video_metadata(clip)]}, 0)
            edge = self.processor.fake_image_token
            *captions, end = re.split(f"{edge}.*?{edge}", text)
        else:
            captions, end = [f"\nFrame at {time:.2f} s:" for time in clip.times], "\n"
        for index, caption in enumerate(captions):
            yield caption
            yield clip.still(index)
        yield end
