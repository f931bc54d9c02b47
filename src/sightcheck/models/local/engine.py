"""A loaded model: turns asks into prompts, prompts into passes, and logits into probabilities."""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from sightcheck.errors import ModelUnavailableError, ReplyError, SampleError
from sightcheck.examples import FOLDER
from sightcheck.media import load
from sightcheck.models.local import passes
from sightcheck.models.local.chat import Chat
from sightcheck.models.local.int8 import Int8
from sightcheck.models.local.passes import Prompt, Tensor
from sightcheck.models.local.tree import split
from sightcheck.models.local.vision import Vision, process
from sightcheck.models.model import Ask, Layout, Part
from sightcheck.models.prepacked import Prepacked
from sightcheck.models.prompts import isolated_prompt, joint_prompt
from sightcheck.models.weights import load_pretrained, load_processor

Answer = list[float] | SampleError

MAX_PACKED_TOKENS = 8192
"""A tree's mask grows with the square of its size, so a larger tree is forked."""

WINDOW = 64  # asks whose pixels are held at once, to be sorted into batches of like size
_CALIBRATION = (
    "Is there a red cup on the table?",
    "Can every letter on the sign be read clearly?",
    "Does the picture look natural, with no smears or pasted-in parts?",
)


class Engine:
    def __init__(self, network: Any, processor: Any, layout: Layout, token_budget: int | None) -> None:
        if hasattr(processor.image_processor, "do_image_splitting"):
            # SmolVLM would enlarge each picture and cut it into 17, at 17 times the cost.
            processor.image_processor.do_image_splitting = processor.image_processor.do_resize = False
        self.network = network
        self.layout = layout
        self.batched = token_budget is not None
        self.token_budget = token_budget or MAX_PACKED_TOKENS
        self.packs = passes.can_pack(network.config)
        self.prepacked: AbstractContextManager[Any] = (
            Prepacked(network) if network.device.type == "cpu" else nullcontext()
        )
        self.vision = Vision(network, processor)
        self.chat = Chat(
            processor,
            context=network.config.get_text_config().max_position_embeddings,
            takes_video=hasattr(network.base_model, "get_video_features"),
        )
        words = ("yes", "no") if layout == "isolated" else ("1", "0")
        self.yes, self.no = (self._spellings(word) for word in words)

    @classmethod
    def load(
        cls, name: str, device: str, precision: str, layout: Layout, token_budget: int | None
    ) -> "Engine":
        processor = load_processor(AutoProcessor, name)
        network = load_pretrained(
            AutoModelForImageTextToText, name, device, precision.replace("int8", "float32")
        )
        takes_features = "mm_encoder_outputs" in inspect.signature(network.forward).parameters
        if not (takes_features and hasattr(processor, "image_token") and processor.chat_template):
            raise ModelUnavailableError(
                f"The local engine cannot run {name}. Choose a SmolVLM, Qwen or Gemma chat model, "
                "or serve this one and pass --base-url."
            )
        engine = cls(network, processor, layout, token_budget)
        if precision == "int8":
            engine._quantise()
        return engine

    def ask(self, asks: Sequence[Ask]) -> list[Answer]:
        return self.start(asks)()

    def start(self, asks: Sequence[Ask]) -> Callable[[], list[Answer]]:
        """Gives the device all the work. The function returned waits for it, and needs no lock."""
        keys = [(_identity(ask.prefix), _canonical(ask)) for ask in asks]
        distinct = {key: ask for key, ask in zip(keys, asks, strict=True) if ask.questions}
        found: dict[object, Tensor | SampleError] = {}
        waiting: dict[Prompt, object] = {}

        def run() -> None:
            found.update((waiting.pop(prompt), each) for prompt, each in self._answer(list(waiting)).items())

        for key, prompt in zip(distinct, self._prompts(list(distinct.values())), strict=True):
            if isinstance(prompt, SampleError):
                found[key] = prompt
                continue
            if not self._waits_for(list(waiting), prompt):
                run()
            waiting[prompt] = key
        run()
        return lambda: [
            self._read(found[key], ask) if ask.questions else [] for key, ask in zip(keys, asks, strict=True)
        ]

    def ask_plainly(self, ask: Ask) -> list[float]:
        parts, questions = self.chat.spell_out(ask.prefix), _canonical(ask)
        media = [part for part in parts if not isinstance(part, str)]
        texts = self._texts(parts, questions)
        answers: dict[str, float] = {}
        for index, question in enumerate(questions):
            bits = "".join("1" if answer > 0.5 else "0" for answer in answers.values())
            text = texts[index] if self.layout == "isolated" else texts[0] + bits
            inputs = process(self.chat.processor, text, media, add_special_tokens=self.chat.lacks_start(text))
            self.chat.check_length(inputs["input_ids"].shape[1])
            output = self.network(**inputs.to(self.network.device), logits_to_keep=1, use_cache=False)
            answers[question] = self.log_odds(output.logits[0, -1, self.yes + self.no].cpu()).sigmoid().item()
        if isinstance(answer := _checked([answers[question] for question in ask.questions]), SampleError):
            raise answer
        return answer

    def generate(self, parts: Sequence[Part], system: str, max_tokens: int) -> str:
        parts = self.chat.spell_out(parts)
        prompt = self._prompt(parts, [self.chat.render(parts, system)])
        self.vision.encode(prompt.sights, together=self.batched)
        tokenizer, stop = self.chat.processor.tokenizer, self.network.generation_config.eos_token_id
        stops = {tokenizer.eos_token_id, *(stop if isinstance(stop, list) else [stop])}
        steps = passes.decode(self.network, prompt)
        tokens: list[int] = []
        while len(tokens) < min(max_tokens, self.chat.context - prompt.size):
            logits = steps.send(tokens[-1]) if tokens else next(steps)
            if logits.isnan().any():
                raise _not_a_number()
            if (token := logits.argmax().item()) in stops:
                if reply := str(tokenizer.decode(tokens, skip_special_tokens=True)).strip():
                    return reply
                raise ReplyError("The model's reply was empty.")
            tokens.append(token)
        raise ReplyError(f"The model's reply was cut off after {len(tokens)} tokens.")

    def prompt(self, ask: Ask) -> Prompt:
        """An ask as tokens, with its distinct questions in sorted order."""
        parts, questions = self.chat.spell_out(ask.prefix), _canonical(ask)
        return self._prompt(
            parts, self._texts(parts, questions), len(questions) if self.layout == "joint" else 0
        )

    def log_odds(self, logits: Tensor) -> Tensor:
        """Of yes against no, from the logits of the tokens `self.yes + self.no`."""
        yes, no = logits.double().split([len(self.yes), len(self.no)], dim=-1)
        return yes.logsumexp(dim=-1) - no.logsumexp(dim=-1)

    def out_of_memory(self) -> SampleError:
        return SampleError("Out of GPU memory. Use fewer frames, smaller pictures or a smaller model.")

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def _quantise(self) -> None:
        """Calibrates on a fixed ask, so that answers do not depend on which ask happened to come first."""
        self.prepacked = int8 = Int8(self.network)
        self.ask([Ask([load(FOLDER / "cup.png")], _CALIBRATION)])
        int8.calibrating = False
        self.vision.forget()

    def _texts(self, parts: Sequence[Part], questions: Sequence[str]) -> list[str]:
        if self.layout == "isolated":
            return [self.chat.render([*parts, isolated_prompt(question)]) for question in questions]
        # After SmolVLM's "Assistant:" comes a space, which is a token of its own before a digit.
        text = self.chat.render([*parts, joint_prompt(questions)])
        return [text if text[-1].isspace() else f"{text} "]

    def _prompt(self, parts: Sequence[Part], texts: list[str], bits: int = 0) -> Prompt:
        sights = [self.vision.prepare(part) for part in parts if not isinstance(part, str)]
        images, videos = (
            [s.placeholder for s in sights if s.modality == kind] for kind in ("image", "video")
        )
        rows = self.chat.tokenize(texts, images, videos)
        self.chat.check_length(max(map(len, rows)) + bits)
        trunk, branches = split(rows)
        return Prompt(trunk, branches, sights, self.chat.kinds(trunk), bits)

    def _prompts(self, asks: Sequence[Ask]) -> Iterator[Prompt | SampleError]:
        return map(self._prompt_or_error, asks)

    def _prompt_or_error(self, ask: Ask) -> Prompt | SampleError:
        try:
            return self.prompt(ask)
        except SampleError as error:
            return error

    def _waits_for(self, waiting: Sequence[Prompt], prompt: Prompt) -> bool:
        """Whether those waiting should be answered together with this one."""
        return self.batched and len(waiting) < WINDOW

    def _fitting(self, prompts: Sequence[Prompt]) -> int:
        """How many of these, the largest first, the budget holds."""
        return self.token_budget // prompts[0].size

    def _answer(self, prompts: list[Prompt]) -> dict[Prompt, Tensor | SampleError]:
        """Each prompt's logits, from batches of like size. Running out of memory halves the budget."""
        answers: dict[Prompt, Tensor | SampleError] = {}
        waiting = sorted(prompts, key=lambda prompt: -prompt.size)
        fitted = self.token_budget
        while waiting:
            size, budget = waiting[0].size, self.token_budget
            batch = waiting[: max(self._fitting(waiting), 1) if self.layout == "isolated" else 1]
            try:
                with self.prepacked:
                    answers |= zip(batch, self._run(batch), strict=True)
                fitted = budget
            except torch.OutOfMemoryError:
                if budget > size // 2:
                    self.token_budget //= 2
                    continue
                # No budget would do for this prompt, which is no reason to slow the others.
                answers[batch[0]], self.token_budget = self.out_of_memory(), fitted
            del waiting[: len(batch)]
        return answers

    def _run(self, batch: list[Prompt]) -> Sequence[Tensor]:
        sights = [sight for prompt in batch for sight in prompt.sights]
        self.vision.encode(sights, together=self.batched and batch[0].size <= self.token_budget)
        if self.layout == "joint":
            return [self._read_bits(prompt) for prompt in batch]
        return list(self._logits(batch).split([len(prompt.branches) for prompt in batch]))

    def _logits(self, batch: list[Prompt]) -> Tensor:
        with passes.only_logits_of(self.network, self.yes + self.no):
            if self.packs and batch[0].size <= MAX_PACKED_TOKENS:
                return passes.packed(self.network, batch)
            # A fork's cached tokens take far less memory than tokens being computed.
            longest = max(len(prompt.trunk) + max(map(len, prompt.branches)) for prompt in batch)
            return passes.forked(self.network, batch, max(2 * self.token_budget // longest, 1))

    def _read_bits(self, prompt: Prompt) -> Tensor:
        with passes.only_logits_of(self.network, self.yes + self.no):
            steps = passes.decode(self.network, prompt)
            logits = [next(steps).cpu()]
            while len(logits) < prompt.bits:
                logits.append(steps.send((self.yes if self.log_odds(logits[-1]) > 0 else self.no)[0]).cpu())
        return torch.stack(logits)

    def _read(self, logits: Tensor | SampleError, ask: Ask) -> Answer:
        if isinstance(logits, SampleError):
            return logits
        answers = dict(zip(_canonical(ask), self.log_odds(logits.cpu()).sigmoid().tolist(), strict=True))
        return _checked([answers[question] for question in ask.questions])

    def _spellings(self, word: str) -> list[int]:
        """The word's single tokens in any case, with or without a leading space. The bare word is first."""
        spellings = [space + case for space in ("", " ") for case in (word, word.title(), word.upper())]
        encoded = self.chat.processor.tokenizer(spellings, add_special_tokens=False)["input_ids"]
        if tokens := list(dict.fromkeys(ids[0] for ids in encoded if len(ids) == 1)):
            return tokens
        raise ModelUnavailableError(f"This model has no single token for {word!r}. Choose another model.")


def _canonical(ask: Ask) -> tuple[str, ...]:
    return tuple(sorted(set(ask.questions)))


def _identity(parts: Sequence[Part]) -> tuple[object, ...]:
    return tuple(part if isinstance(part, str) else (part.digest, part.duration) for part in parts)


def _checked(probabilities: list[float]) -> Answer:
    return _not_a_number() if any(map(math.isnan, probabilities)) else probabilities


def _not_a_number() -> SampleError:
    return SampleError("The model's logits are not numbers. Try --precision float32.")
