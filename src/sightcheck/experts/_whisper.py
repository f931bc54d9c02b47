"""What is said in a clip, word by word."""

import json
import re
import threading
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from sightcheck.cache import digest, shared_cache
from sightcheck.experts._pretrained import WHISPER, place, running
from sightcheck.experts._signal import LEVEL_STEP, SILENCE_DB, Sound, audible_sound, levels, peak_level
from sightcheck.media import SAMPLE_RATE, Media
from sightcheck.models.weights import load_pretrained, load_processor, model_folder, model_revision

_NO_SPEECH, _UNSURE = 0.6, -1.0  # Whisper's own thresholds
_MAYBE_NO_SPEECH = 0.1
_LONGEST_HINT = 200
_PHRASE = re.compile(r"<\|([\d.]+)\|>([^<]+)")
_UNSPACED = re.compile("([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff])")
_ASIDE = re.compile(r"\[[^]]*]|\([^)]*\)|\*[^*]*\*")  # "[Music]", "(laughs)"
_lock = threading.Lock()


@dataclass(frozen=True)
class Transcript:
    text: str
    words: list[str]
    times: list[float]
    """When the phrase that holds each word starts."""


def transcript(media: Media, hint: str = "") -> Transcript:
    """A hint is the text expected. It settles names and near homophones, but no plainly different word."""
    sound = audible_sound(media)
    if sound is None or media.footage is None:
        return Transcript("", [], [])
    clip = digest("transcript", model_revision(WHISPER), media.footage.digest)
    phrases = []
    for start, part in _parts(sound):
        heard = _remember(digest(clip, start), part, "")
        if heard and hint:  # where nobody speaks, Whisper might just repeat the hint
            heard = _remember(digest(clip, start), part, hint)
        phrases += [(start + time, text) for time, text in heard]
    timed = [(word, time) for time, text in phrases for word in split_words(text)]
    text = " ".join(text for _, text in phrases)
    return Transcript(text, [word for word, _ in timed], [time for _, time in timed])


def split_words(text: str) -> list[str]:
    """Words in one spelling: "I'll take two" as "i will take 2". In a script without spaces, characters."""
    text = unicodedata.normalize("NFKC", text).replace("’", "'")
    text = re.sub(r"[][()<>]", " ", text)  # the normaliser would drop what they enclose
    return _UNSPACED.sub(r" \1 ", _normaliser()(text)).split()


def _remember(key: str, sound: Sound, hint: str) -> list[tuple[float, str]]:
    if peak_level(sound) < SILENCE_DB:
        return []
    with _lock:
        return shared_cache().remember(digest(key, hint), lambda: _listen(sound, hint))


def _parts(sound: Sound) -> Iterator[tuple[float, Sound]]:
    """Whisper hears 30 s at a time. Cut where it is quietest, so as not to split a word."""
    start, shortest, longest = 0, 20 * SAMPLE_RATE, 30 * SAMPLE_RATE
    while start < len(sound):
        end = len(sound)
        if end - start > longest:
            level = levels(sound[start + shortest : start + longest])
            pause = (level[:-2] + level[1:-1] + level[2:]).argmin() + 1.5
            end = start + shortest + round(pause * LEVEL_STEP * SAMPLE_RATE)
        yield start / SAMPLE_RATE, sound[start:end]
        start = end


def _listen(sound: Sound, hint: str) -> list[tuple[float, str]]:
    import torch
    from transformers import GenerationMixin, WhisperTimeStampLogitsProcessor

    model, processor = _load(place().device)
    config = model.generation_config
    features = processor(sound, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
    with running(model):
        encoded = model.model.encoder(features.to(model.device))
        start = torch.tensor([[config.decoder_start_token_id]], device=model.device)
        first = model(encoder_outputs=encoded, decoder_input_ids=start).logits[0, 0].softmax(-1)
        # Asked to transcribe noise or music, Whisper invents words. Its first token says whether to ask.
        no_speech = float(first[config.no_timestamps_token_id - 1])
        if no_speech > _NO_SPEECH:
            return []
        language = max(config.lang_to_id.values(), key=lambda token: first[token])
        prompt = [*_hint(hint), config.decoder_start_token_id, language, config.task_to_id["transcribe"]]
        # Whisper's own generate() logs a warning about arguments that it passes itself.
        output = GenerationMixin.generate(
            model,
            encoder_outputs=encoded,
            decoder_input_ids=torch.tensor([prompt], device=model.device),
            logits_processor=[WhisperTimeStampLogitsProcessor(config, begin_index=len(prompt))],
            return_dict_in_generate=True,
            output_logits=True,
        )
        tokens = output.sequences[0, len(prompt) :]
        log_probabilities = torch.cat(output.logits).log_softmax(-1)[range(len(tokens)), tokens]
        if no_speech > _MAYBE_NO_SPEECH and log_probabilities[tokens < config.eos_token_id].mean() < _UNSURE:
            return []
    text = processor.tokenizer.decode(
        tokens, skip_special_tokens=True, decode_with_timestamps=True, clean_up_tokenization_spaces=False
    )
    phrases = [(float(time), _ASIDE.sub("", phrase).strip()) for time, phrase in _PHRASE.findall(text)]
    return [(time, phrase) for time, phrase in phrases if phrase]


def _hint(text: str) -> list[int]:
    """Tokens that tell Whisper this text came just before. A "<|" in it would start a control token."""
    if not text:
        return []
    tokens: list[int] = _load(place().device)[1].get_prompt_ids(text.replace("|", " ")).tolist()
    return tokens[:_LONGEST_HINT]


@cache
def _load(device: str) -> tuple[Any, Any]:
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    model = load_pretrained(WhisperForConditionalGeneration, WHISPER, device, "float32")
    return model, load_processor(WhisperProcessor, WHISPER)


@cache
def _normaliser() -> Any:
    """Whisper's own. It is written for English, and does the same to both sides in any other language."""
    from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

    return EnglishTextNormalizer(json.loads((model_folder(WHISPER) / "normalizer.json").read_text("utf-8")))
