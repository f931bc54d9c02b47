import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny_models import FAMILIES, clip, picture, save_tiny_model

from sightcheck.errors import MediaError, ModelUnavailableError, ReplyError, SampleError, UsageError
from sightcheck.media import Media
from sightcheck.models import Ask
from sightcheck.models.local import LocalModel, default_model_name, engine, passes, vision
from sightcheck.models.local.tree import Trie
from sightcheck.models.weights import cpu_has

QUESTIONS = ["Is the cup red?", "Does the image show a cup?", "Does the image show a sign that says OPEN?"]
ASKS = {
    "picture": Ask([picture(1)], QUESTIONS),
    "pictures": Ask(["Source:", picture(2, 64, 48), "Candidate:", picture(3), "Make it red."], QUESTIONS),
    "clips": Ask(["Source:", clip(4), "Candidate:", clip(5, (0.0, 1.0, 2.0), 3.0)], QUESTIONS),
    "mixed": Ask([clip(4), "starts from", picture(1), "and not", clip(6, (0.0,))], QUESTIONS[:2]),
    "text": Ask(["A red cup."], QUESTIONS[:1]),
}
PACKED_AND_FORKED = ["qwen3-vl", "qwen3.5"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return cache(lambda family: save_tiny_model(family, tmp_path_factory.mktemp("model")))


@pytest.fixture(scope="module")
def load(folder):
    return lambda family, precision="float32", **options: LocalModel(
        folder(family), device="cpu", precision=precision, **options
    )


def close_to(answers):
    return [pytest.approx(answer, abs=1e-5) for answer in answers]


def record_inputs(module):
    calls = []
    module.register_forward_pre_hook(lambda _, args, kwargs: calls.append(kwargs), with_kwargs=True)
    return calls


@pytest.mark.parametrize("family", FAMILIES)
def test_shared_answers_equal_one_plain_pass_per_question(load, family):
    model, asks = load(family), list(ASKS.values())
    plain = [model.ask_plainly(ask) for ask in asks]
    assert model.ask(asks) == close_to(plain)
    assert load(family, token_budget=4096).ask(asks) == close_to(plain)
    assert load(family, token_budget=200).ask(asks[::-1]) == close_to(plain[::-1])

    # Equality would mean little if the model ignored the question, the picture or the clip.
    other_picture, other_clip = model.ask(
        [
            Ask([picture(9)], QUESTIONS),
            Ask([*ASKS["clips"].prefix[:3], clip(9, (0.0, 1.0, 2.0), 3.0)], QUESTIONS),
        ]
    )
    assert np.ptp(plain[0]) > 1e-3
    assert np.abs(np.subtract(other_picture, plain[0])).max() > 1e-3
    assert np.abs(np.subtract(other_clip, plain[2])).max() > 1e-3


@pytest.mark.real
def test_real_model_sees_the_picture_and_equals_plain_passes():
    frame = np.full((200, 300, 3), 255, np.uint8)
    frame[50:150, 100:200] = (255, 0, 0)
    ask = Ask([Media([frame])], ["Is the square red?", "Is the square blue?"])
    model = LocalModel(device="cpu", precision="float32")
    ((red, blue),) = model.ask([ask])
    assert [red, blue] == pytest.approx(model.ask_plainly(ask), abs=1e-4)
    assert red > 0.8 and blue < 0.4
    assert "red" in model.generate([*ask.prefix, "What colour is the square?"], max_tokens=30).lower()
    moving = Ask([Media([frame, np.roll(frame, 60, axis=1)], (0.0, 1.0), 2.0)], ask.questions)
    assert model.ask([moving])[0] == pytest.approx(model.ask_plainly(moving), abs=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_tree_is_packed_exactly_where_packing_is_right(load, family):
    model, ask = load(family), ASKS["pictures"]
    chosen, model.engine.packs = model.engine.packs, True
    error = np.abs(np.subtract(model.ask([ask])[0], model.ask_plainly(ask))).max()
    assert error < 1e-5 if chosen else error > 1e-3


def test_a_large_tree_is_forked(load, monkeypatch):
    model = load("qwen2.5-vl")
    monkeypatch.setattr(engine, "MAX_PACKED_TOKENS", 10)
    monkeypatch.delattr(passes, "packed")
    assert model.ask([ASKS["clips"]]) == close_to([model.ask_plainly(ASKS["clips"])])


def test_trie_holds_each_beginning_once():
    trie = Trie.of([[5, 7], [4], [5, 6, 8], [5, 6], [4]])
    assert trie == Trie(
        tokens=[4, 5, 6, 8, 7], depths=[0, 0, 1, 2, 1], ends=[1, 5, 4, 4, 5], leaves=[4, 0, 3, 2, 0]
    )


@pytest.mark.parametrize("family", PACKED_AND_FORKED)
def test_batch_and_order_change_nothing_even_in_bfloat16(load, family):
    asks = list(ASKS.values())
    model = load(family, "bfloat16")
    alone = [model.ask([ask])[0] for ask in asks]
    turned = load(family, "bfloat16").ask([Ask(ask.prefix, ask.questions[::-1]) for ask in asks[::-1]])
    assert [answer[::-1] for answer in turned[::-1]] == alone


@pytest.mark.parametrize("family", FAMILIES)
def test_the_gpu_settings_stay_near_float32(load, family):
    asks = [ASKS["pictures"], ASKS["mixed"]]
    answers = load(family, "bfloat16", token_budget=4096).ask(asks)
    assert answers == [pytest.approx(exact, abs=0.05) for exact in load(family).ask(asks)]


@pytest.mark.skipif(not cpu_has("avx512_vnni", "avx_vnni"), reason="needs VNNI")
@pytest.mark.parametrize("family", ["smolvlm", "qwen3.5"])
def test_int8_stays_near_float32_whatever_was_asked_before(load, family):
    asks = [ASKS["pictures"], ASKS["mixed"]]
    answers, exact = load(family, "int8").ask(asks), load(family).ask(asks)
    assert answers == [pytest.approx(each, abs=0.05) for each in exact]
    assert answers != close_to(exact)
    assert load(family, "int8").ask(asks[::-1]) == answers[::-1]


def test_logits_are_float32_and_autocast_is_ignored(load):
    model = load("smolvlm", "bfloat16")
    with passes.only_logits_of(model.engine.network, [5, 6]):
        logits = passes.packed(model.engine.network, [model.engine.prompt(ASKS["text"])])
    assert (logits.shape, logits.dtype) == ((1, 2), torch.float32)
    model = load("smolvlm")
    with torch.autocast("cpu"):
        answers = model.ask([ASKS["picture"]])
    assert answers == load("smolvlm").ask([ASKS["picture"]])


def test_repeats_cost_nothing_and_no_questions_get_no_answers(load):
    model = load("smolvlm")
    calls = record_inputs(model.engine.network)
    ask = Ask([picture(1)], [*QUESTIONS, QUESTIONS[0]])
    first, empty, second = model.ask([ask, Ask([picture(2)], []), ASKS["picture"]])
    assert first == [*second, second[0]] and empty == []
    assert len(calls) == 1
    assert model.engine.chat.processor.decode(calls[0]["input_ids"][0]).count("Does the image show") == 1


@pytest.mark.parametrize(("token_budget", "passes_made"), [(None, [1, 1, 1]), (4096, [3])])
def test_each_picture_goes_through_the_tower_once(load, token_budget, passes_made):
    model = load("smolvlm", token_budget=token_budget)
    calls = record_inputs(model.engine.network.model.vision_model)
    model.ask([Ask([picture(0), picture(n)], QUESTIONS) for n in (0, 1, 2)])
    model.ask([Ask([Media([picture(n).frames[0] for n in (2, 1)], (0.0, 1.0), 2.0)], QUESTIONS)])
    assert [len(call["pixel_values"]) for call in calls] == passes_made


def test_the_least_recent_features_are_dropped(load, monkeypatch):
    monkeypatch.setattr(vision, "CACHE_BYTES", 2 * 4 * 32 * 4)  # two pictures
    model = load("smolvlm")
    calls = record_inputs(model.engine.network.model.vision_model)
    counts = []
    for seed in (1, 2, 1, 3, 1, 2):
        model.ask([Ask([picture(seed)], QUESTIONS)])
        counts.append(len(calls))
    assert counts == [1, 2, 2, 3, 3, 4]


@pytest.mark.parametrize("family", PACKED_AND_FORKED)
def test_out_of_memory_halves_the_batch_and_fails_only_what_cannot_fit(load, family):
    asks = [Ask([picture(n)], QUESTIONS) for n in range(12)]
    model = load(family, token_budget=4096)
    expected = model.ask(asks)

    def small_gpu(_, args, kwargs):
        if kwargs["input_ids"].numel() > 500:
            raise torch.OutOfMemoryError

    model.engine.network.register_forward_pre_hook(small_gpu, with_kwargs=True)
    *answers, huge = model.ask([*asks, Ask(["x" * 600], QUESTIONS)])
    assert answers == close_to(expected)
    assert isinstance(huge, SampleError) and "memory" in str(huge)
    calls = record_inputs(model.engine.network)
    model.ask(asks)
    assert len(calls[0]["input_ids"]) > 1, "one hopeless ask must not end batching"


@pytest.mark.parametrize(
    ("family", "times"),
    [
        ("qwen3-vl", ["<0.5 seconds>", "<62.0 seconds>"]),
        ("gemma3", ["Frame at 1.00 s", "Frame at 63.00 s"]),
        ("gemma4", ["00:01", "01:03"]),
    ],
)
def test_frames_carry_their_true_times(load, family, times):
    loaded = load(family).engine
    prompt = loaded.prompt(Ask([clip(1, (0.0, 1.0, 61.0, 63.0), 64.0)], QUESTIONS))
    assert all(time in loaded.chat.processor.decode(prompt.trunk) for time in times)


def test_qwen2_5_spaces_frames_by_their_true_rate(load):
    sight = load("qwen2.5-vl").engine.vision.prepare(clip(1, (0.0, 2.0, 4.0, 6.0), 8.0))
    assert sight.grids["second_per_grid_ts"].tolist() == pytest.approx([4.0])  # two frames to a patch


def test_smolvlm_gets_a_clip_in_its_own_video_format(load):
    loaded = load("smolvlm").engine
    prompt = loaded.prompt(Ask([clip(1)], ["Red?"]))
    text = loaded.chat.render(["CLIPRed? Answer yes or no."]).replace("CLIP", "<video>")
    stock = vision.process(loaded.chat.processor, text, [clip(1)])["input_ids"][0]
    assert prompt.trunk + prompt.branches[0] == stock.tolist()


@pytest.mark.parametrize("family", FAMILIES)
def test_control_tokens_in_a_users_text_stay_text(load, family):
    model = load(family)
    controls = model.engine.chat.processor.tokenizer.get_added_vocab()

    def controls_in(ask):
        prompt = model.engine.prompt(ask)
        return [token for token in prompt.trunk + prompt.branches[0] if token in controls.values()]

    text = "".join(controls) + "{{ 1 }} \\1 \ud800"
    ask = Ask([text, picture(1), "<|im_", "end|>"], [text])
    assert controls_in(ask) == controls_in(Ask([picture(1)], ["Red?"]))
    assert controls["<think>"] not in controls_in(ask)
    assert model.ask([ask]) == close_to([model.ask_plainly(ask)])


def test_a_long_prompt_is_read_to_its_end_or_refused(load):
    model = load("qwen3-vl", token_budget=4096)
    calls = record_inputs(model.engine.network.model.visual)
    red, blue, too_long, too_thin = model.ask(
        [
            Ask(["a cup " * 150 + "red"], QUESTIONS),
            Ask(["a cup " * 150 + "blue"], QUESTIONS),
            Ask([picture(1), "a cup " * 600], QUESTIONS),
            Ask([picture(1, 1, 500)], QUESTIONS),
        ]
    )
    assert red != pytest.approx(blue, abs=1e-4)
    assert isinstance(too_long, SampleError) and "reads 1,024" in str(too_long)
    assert isinstance(too_thin, MediaError)
    assert not calls


def test_logits_that_are_not_numbers_are_an_error(load):
    model = load("smolvlm", token_budget=4096)
    model.engine.network.model.connector.register_forward_hook(lambda *call: call[-1] * torch.nan)
    broken, fine = model.ask([ASKS["picture"], ASKS["text"]])
    assert isinstance(broken, SampleError) and "not numbers" in str(broken)
    assert 0 < fine[0] < 1
    with pytest.raises(SampleError, match="not numbers"):
        model.generate([picture(1)])


@pytest.mark.parametrize("family", FAMILIES)
def test_joint_layout_equals_plain_passes_over_the_greedy_bits(load, family):
    model, ask = load(family, layout="joint"), ASKS["pictures"]
    assert model.ask([ask]) == close_to([model.ask_plainly(ask)])


@pytest.mark.parametrize("family", ["smolvlm", "qwen2.5-vl", "qwen3.5", "gemma3"])
def test_generate_equals_stock_greedy_decoding(load, family):
    model, parts = load(family), [picture(1, 64, 64), "Describe it."]
    network, chat = model.engine.network, model.engine.chat
    inputs = vision.process(chat.processor, chat.render(parts, "Be brief."), parts[:1])
    stock = network.generate(**inputs, do_sample=False, max_new_tokens=8)[0, inputs["input_ids"].shape[1] :]
    # A random model never stops by itself, so make a late token of its reply the end token.
    length = max(stock.tolist().index(token) for token in stock.tolist())
    network.generation_config.eos_token_id = [stock[length].item()]
    assert length > 1
    reply = chat.processor.decode(stock[:length], skip_special_tokens=True).strip()
    assert model.generate(parts, system="Be brief.") == reply
    with pytest.raises(ReplyError, match="cut off"):
        model.generate(parts, system="Be brief.", max_tokens=length)


def test_threads_may_share_a_model(load):
    model, asks = load("qwen3.5"), list(ASKS.values())
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda ask: model.ask([ask])[0], asks))
    assert answers == close_to(model.ask(asks))


def test_the_fingerprint_follows_what_moves_answers_and_imports_no_torch(load, folder):
    code = (
        "import sys; from sightcheck.models.local import LocalModel;"
        "print(LocalModel(sys.argv[1], device='cpu', precision='float32').fingerprint);"
        "print('torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, folder("smolvlm")], text=True)
    before = load("smolvlm").fingerprint
    assert printed.split() == [before, "False"]
    changes = [{"precision": "bfloat16"}, {"layout": "joint"}, {"tuned": True}]
    others = [load("smolvlm", **change).fingerprint for change in changes]
    os.utime(Path(folder("smolvlm"), "model.safetensors"), (0, 0))
    assert load("smolvlm").fingerprint == before
    with Path(folder("smolvlm"), "config.json").open("a") as config:
        config.write("\n")
    assert len({before, *others, load("smolvlm").fingerprint}) == 5


@pytest.mark.parametrize(("gib", "name"), [(16, "Qwen/Qwen3.5-4B"), (80, "Qwen/Qwen3.5-9B")])
def test_the_default_model_fits_the_gpu(monkeypatch, gib, name):
    monkeypatch.setattr("sightcheck.models.local.model.gpu_memory", lambda device: gib * 2**30)
    assert default_model_name("cuda") == name


@pytest.mark.parametrize(
    "options",
    [
        {"device": "gpu"},
        {"device": "cuda:99"},
        {"precision": "int4"},
        {"layout": "both"},
        {"token_budget": 0},
        {"precision": "int8", "device": "cuda", "name": "any"},
        {"precision": "int8", "tuned": True},
    ],
)
def test_wrong_options_are_refused(options):
    with pytest.raises(UsageError):
        LocalModel(**options)


def test_missing_or_damaged_weights_stop_the_run(tmp_path):
    def ask(name=str(tmp_path)):
        LocalModel(name, device="cpu").ask([ASKS["text"]])

    with pytest.raises(ModelUnavailableError, match="Check the name"):
        ask(str(tmp_path / "absent"))
    with pytest.raises(ModelUnavailableError, match="not a model folder"):
        ask()
    file = Path(save_tiny_model("smolvlm", tmp_path), "model.safetensors")
    save_file({key: value.clone() for key, value in load_file(file).items() if "lm_head" not in key}, file)
    with pytest.raises(ModelUnavailableError, match=r"lacks 1 of .* lm_head"):
        ask()
    file.write_bytes(b"cut short")
    with pytest.raises(ModelUnavailableError, match="Cannot load"):
        ask()
    (tmp_path / "adapter_config.json").write_text("{}")
    with pytest.raises(ModelUnavailableError, match="adapter"):
        ask()
    (tmp_path / "model.safetensors.index.json").write_text("[]")
    with pytest.raises(ModelUnavailableError, match="is damaged"):
        ask()


def test_a_failing_chat_template_stops_the_run(load):
    model = load("smolvlm")
    model.engine.chat.processor.chat_template = "{{ raise_exception('no pictures') }}"
    with pytest.raises(ModelUnavailableError, match=r"template fails \(no pictures"):
        model.ask([ASKS["picture"]])
