"""Real servers on loopback. They need the `servers` dependency group and conda-forge's llama.cpp."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pytest

from sightcheck.errors import ModelUnavailableError, ReplyError
from sightcheck.judge.doctor import check_answers
from sightcheck.media import Media
from sightcheck.models import Ask, load_model

pytestmark = pytest.mark.slow

WIDTH = 64
QUESTIONS = ["Is it red?", "Is anything written on it?", "Does it move?"]


def colour(*rgb):
    return Media([np.full((64, 64, 3), rgb, np.uint8)])


@contextmanager
def running(command, log, **environment):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=os.environ | environment)
    try:
        deadline = time.monotonic() + 300
        while not is_healthy(port):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.terminate()
        process.wait()


def is_healthy(port):
    with suppress(OSError):
        connection = HTTPConnection("127.0.0.1", port, timeout=5)
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def write_gguf(path, architecture, settings, tensors, prepare=lambda writer: None):
    import gguf

    writer = gguf.GGUFWriter(path, architecture)
    for key, value in settings.items():
        kind = gguf.GGUFValueType.UINT32 if type(value) is int else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(f"{architecture}.{key}", value, kind)
    prepare(writer)
    for name, tensor in tensors.items():
        writer.add_tensor(name, tensor.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_language_model(path, random):
    """One random layer, whose output leans towards Yes and No so that it has an answer to read."""
    layout = [
        "<fake_token_around_image>",
        "<global-img>",
        "<image>",
        "<|im_start|>",
        "<|im_end|>",
        "\n",
        "\n\n",
    ]
    layout += [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{n:02X}>" for n in range(256)), *layout, "Yes", "No"]
    kinds = [2, 3, 3, *[6] * 256, *[4] * len(layout), 1, 1]  # Unknown, control, byte, user-defined, normal.

    def vocabulary(writer):
        writer.add_tokenizer_model("llama")
        writer.add_token_list(tokens)
        writer.add_token_scores([0.0] * len(tokens))
        writer.add_token_types(kinds)

    embedding, output = random(len(tokens), WIDTH), random(len(tokens), WIDTH)
    embedding[:, 0], output[:, 0], output[-2:, 0] = 5, 0, 2
    tensors = {"token_embd.weight": embedding, "output.weight": output, "output_norm.weight": np.ones(WIDTH)}
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        tensors[f"blk.0.{name}.weight"] = random(WIDTH, WIDTH)
    tensors |= {f"blk.0.{name}_norm.weight": np.ones(WIDTH) for name in ("attn", "ffn")}
    settings = {
        "context_length": 8192,
        "embedding_length": WIDTH,
        "feed_forward_length": WIDTH,
        "block_count": 1,
        "attention.head_count": 2,
        "attention.layer_norm_rms_epsilon": 1e-5,
    }
    write_gguf(path, "llama", settings, tensors, vocabulary)


def write_projector(path, random):
    """One random layer of SmolVLM's kind of vision tower."""
    tensors = {
        "v.patch_embd.weight": random(WIDTH, 3, 8, 8),
        "v.patch_embd.bias": random(WIDTH),
        "v.position_embd.weight": random(32 * 32, WIDTH),
        "mm.model.fc.weight": random(WIDTH, 4 * WIDTH),
    }
    for name in ("attn_q", "attn_k", "attn_v", "attn_out", "ffn_up", "ffn_down"):
        tensors |= {f"v.blk.0.{name}.weight": random(WIDTH, WIDTH), f"v.blk.0.{name}.bias": random(WIDTH)}
    for name in ("v.blk.0.ln1", "v.blk.0.ln2", "v.post_ln"):
        tensors |= {f"{name}.weight": np.ones(WIDTH), f"{name}.bias": np.zeros(WIDTH)}
    vision = {
        "image_size": 256,
        "preproc_image_size": 256,
        "patch_size": 8,
        "embedding_length": WIDTH,
        "feed_forward_length": WIDTH,
        "projection_dim": WIDTH,
        "block_count": 1,
        "attention.head_count": 2,
        "attention.layer_norm_epsilon": 1e-6,
        "projector.scale_factor": 2,
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
    }
    settings = {"has_vision_encoder": True, "projector_type": "idefics3", "use_gelu": True}
    write_gguf(path, "clip", settings | {f"vision.{key}": value for key, value in vision.items()}, tensors)


@pytest.fixture(scope="module")
def llama_server(tmp_path_factory):
    program = shutil.which("llama-server") or shutil.which("llama-server", path=Path(sys.prefix, "llama/bin"))
    assert program, "Install it: micromamba create -y -p .venv/llama -c conda-forge 'llama.cpp=*=cpu*'"
    folder, generator = tmp_path_factory.mktemp("llama"), np.random.default_rng(0)
    write_language_model(folder / "tiny.gguf", lambda *shape: generator.normal(0, 0.15, shape))
    write_projector(folder / "projector.gguf", lambda *shape: generator.normal(0, 0.15, shape))
    files = ["-m", folder / "tiny.gguf", "--mmproj", folder / "projector.gguf"]
    options = ["--parallel", "2", "--ctx-size", "4096", "--threads", "1", "--api-key", "right-key"]
    # In 16 bits, an answer's rounding depends on what shares its batch.
    options += ["--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32"]
    with running([program, *files, *options, "--chat-template", "chatml"], folder / "log") as url:
        yield url


@pytest.fixture
def llama(llama_server, monkeypatch):
    monkeypatch.setenv("SIGHTCHECK_API_KEY", "right-key")
    return load_model(base_url=llama_server)


def test_llama_server_gives_probabilities_that_sharing_a_prefix_does_not_move(llama):
    asks = [Ask([colour(60 * n, 0, 255 - 60 * n)] * 2, QUESTIONS) for n in range(4)]
    shared = llama.ask(asks)
    assert all(isinstance(answers, list) for answers in shared), shared
    assert (llama.name, llama.hard_answers, llama.servers[0].slots) == ("tiny.gguf (llama.cpp)", False, 2)
    assert llama.usage.cached_tokens > 0.4 * llama.usage.prompt_tokens
    assert len({round(p, 4) for answers in shared for p in answers}) > 6  # Pictures and questions both count.

    llama.servers[0].options["cache_prompt"] = False
    cached = llama.usage.cached_tokens
    plain = [[llama.ask([Ask(ask.prefix, [question])])[0][0] for question in QUESTIONS] for ask in asks]
    assert llama.usage.cached_tokens == cached
    np.testing.assert_allclose(shared, plain, atol=1e-5)


def test_llama_server_takes_a_clip_and_refuses_what_is_too_long(llama):
    clip = Media([colour(255, 0, 0).frames[0], colour(0, 0, 255).frames[0]], times=[0, 0.5], duration=1)
    seen, too_long = llama.ask([Ask([clip], QUESTIONS), Ask(["word " * 2000], QUESTIONS)])
    assert len(seen) == 3 and all(0 < p < 1 for p in seen)
    assert isinstance(too_long, ReplyError) and "context" in str(too_long)
    with pytest.raises(ReplyError, match="cut off"):  # The random model never stops.
        llama.generate(["Describe.", clip], max_tokens=4)


def test_the_doctor_finds_llama_servers_cache_sound_and_its_random_model_blind(llama):
    checks = {check.name: check for check in check_answers(llama)}
    assert checks["Shared prefix"].passed and checks["Prefix cache"].passed
    assert checks["Easy questions"].passed is False


def test_llama_server_with_a_wrong_key_or_name_stops_the_run(llama_server, monkeypatch):
    monkeypatch.setenv("SIGHTCHECK_API_KEY", "wrong-key")
    with pytest.raises(ModelUnavailableError, match="refused the key"):
        load_model(base_url=llama_server).generate(["Hello."])
    monkeypatch.setenv("SIGHTCHECK_API_KEY", "right-key")
    with pytest.raises(ModelUnavailableError, match=r"It serves tiny\.gguf"):
        load_model("another", base_url=llama_server).generate(["Hello."])


@pytest.mark.real
def test_transformers_serve_gives_right_hard_answers(tmp_path):
    name = "HuggingFaceTB/SmolVLM-256M-Instruct"
    options = [
        "--device",
        "cpu",
        "--dtype",
        "float32",
        "--chat-template-kwargs",
        '{"do_image_splitting": false}',
    ]
    with running(
        [Path(sys.executable).with_name("transformers"), "serve", name, *options], tmp_path / "log"
    ) as url:
        model = load_model(base_url=url, concurrency=1)
        questions = ["Is the picture red?", "Is there a dog in the picture?"]
        assert model.ask([Ask([colour(255, 0, 0)], questions)]) == [[1, 0]]
        assert (model.servers[0].model, model.hard_answers) == (name, True)
        assert (
            "blue"
            in model.generate([colour(0, 0, 255), "Name the colour in one word."], max_tokens=16).lower()
        )
