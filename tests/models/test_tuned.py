from functools import cache

import pytest
import torch
from tiny_models import clip, picture, save_tiny_model
from torch._dynamo.testing import CompileCounterWithBackend

from sightcheck.cli.options import JudgeOptions
from sightcheck.errors import MediaError, ModelUnavailableError, SampleError
from sightcheck.models import Ask
from sightcheck.models.local import LocalModel, unpadded
from sightcheck.models.local.tuned import TunedEngine

QUESTIONS = ["Is the cup red?", "Does the image show a cup?", "Does the image show a sign that says OPEN?"]
ASKS = [
    Ask([picture(1)], QUESTIONS),
    Ask(["Source:", picture(2, 64, 48), "Candidate:", picture(3), "Make it red."], QUESTIONS),
    Ask(["Source:", clip(4), "Candidate:", clip(5, (0.0, 1.0, 2.0), 3.0)], QUESTIONS),
    Ask([clip(4), "starts from", picture(1), "and not", clip(6, (0.0,)), picture(1)], QUESTIONS[:2]),
    Ask(["A red cup."], QUESTIONS[:1]),
]
both_families = pytest.mark.parametrize("family", ["qwen3-vl", "qwen3.5"])
on_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = cache(lambda family: save_tiny_model(family, tmp_path_factory.mktemp("model")))
    usual = {"device": "cpu", "precision": "float32", "token_budget": 4096, "tuned": True}
    return lambda family, **options: LocalModel(folder(family), **usual | options)


@pytest.fixture(scope="module")
def plain(load):
    """From an engine that the tuned one never touched."""
    return cache(lambda family: list(map(load(family, tuned=False).ask_plainly, ASKS)))


def close_to(answers, tolerance=1e-5):
    return [pytest.approx(answer, abs=tolerance) for answer in answers]


def record_rows(model):
    shapes = []
    layer = model.engine.twin.model.language_model.layers[0]
    layer.register_forward_pre_hook(lambda _, args: shapes.append(args[0].shape[:2]))
    return shapes


@both_families
@pytest.mark.parametrize("token_budget", [None, 250, 4096])
def test_answers_equal_one_plain_pass_per_question(load, plain, family, token_budget):
    assert load(family, token_budget=token_budget).ask(ASKS) == close_to(plain(family))


@both_families
def test_bfloat16_stays_near_float32(load, plain, family):
    assert load(family, precision="bfloat16").ask(ASKS) == close_to(plain(family), 0.05)


@both_families
def test_the_stock_network_is_left_as_it_was_and_lends_its_weights(load, plain, family):
    model = load(family)
    assert model.ask_plainly(ASKS[1]) == plain(family)[1]
    stock, twin = ({w.data_ptr() for w in n.parameters()} for n in (model.engine.network, model.engine.twin))
    assert stock == twin
    joint = load(family, layout="joint")
    assert joint.ask(ASKS[1:2]) == close_to([joint.ask_plainly(ASKS[1])])


@both_families
def test_a_pass_is_one_row_without_padding_and_no_key_is_copied(load, family, monkeypatch):
    keys, reference = [], unpadded.span_by_span
    monkeypatch.setattr(unpadded, "span_by_span", lambda *args: keys.append(args[1]) or reference(*args))
    model = load(family)
    rows, prompts = record_rows(model), list(map(model.engine.prompt, ASKS))
    model.ask(ASKS)
    trunks = sum(len(prompt.trunk) for prompt in prompts)
    assert rows == [(1, trunks + sum(len(branch) for prompt in prompts for branch in prompt.branches))]
    every_key, read_by_branches = keys[-2:]
    assert (read_by_branches.data_ptr(), len(read_by_branches)) == (every_key.data_ptr(), trunks)


@both_families
def test_nothing_is_read_back_from_the_device_until_the_end(load, family):
    """A tensor on the meta device has no values, so whatever would wait for a GPU fails there."""
    stock = load(family, tuned=False).engine
    with torch.no_grad():
        finish = TunedEngine(stock.network.to("meta"), stock.chat.processor, "isolated", 250).start(ASKS)
    with pytest.raises(NotImplementedError, match="meta"):
        finish()


def test_out_of_memory_halves_the_row_and_a_bad_ask_fails_alone(load):
    model, asks = load("qwen3.5"), [Ask([picture(n)], QUESTIONS) for n in range(12)]
    expected = model.ask(asks)

    def small_gpu(_, args):
        if args[0].shape[1] > 500:
            raise torch.OutOfMemoryError

    model.engine.twin.model.language_model.layers[0].register_forward_pre_hook(small_gpu)
    thin, *answers, huge = model.ask(
        [Ask([picture(1, 1, 500)], QUESTIONS), *asks, Ask(["x" * 600], QUESTIONS)]
    )
    assert answers == close_to(expected)
    assert isinstance(thin, MediaError)
    assert isinstance(huge, SampleError) and "memory" in str(huge)


def test_the_option_reaches_the_model_and_other_families_are_refused(load):
    judge = JudgeOptions(model=load("smolvlm").name, device="cpu", tuned=True).load()
    with pytest.raises(ModelUnavailableError, match="not smolvlm"):
        judge.model.ask(ASKS)


@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=on_a_gpu)])
@pytest.mark.parametrize(("causal", "shared_heads"), [(True, 2), (False, 2), (False, 4)])
def test_the_gpu_kernel_agrees_with_its_reference(device, causal, shared_heads):
    """Without a GPU, this checks only that PyTorch takes the call, and the shapes that it gives back."""
    asking = torch.tensor([0, 200, 203, 340], dtype=torch.int32)
    seen = asking if causal else torch.tensor([0, 7, 300, 340], dtype=torch.int32)
    inputs = [
        *(torch.randn(340, heads, 72).bfloat16() for heads in (4, shared_heads, shared_heads)),
        asking,
        seen,
    ]
    rest = 200, int(seen.diff().max()), causal, 0.1
    outputs = unpadded.flash(*(each.to(device) for each in inputs), *rest)
    for output, expected in zip(outputs, unpadded.span_by_span(*inputs, *rest), strict=True):
        torch.testing.assert_close(output, expected.to(device), atol=0.02, rtol=0.02)


@on_a_gpu
@both_families
def test_a_gpu_stays_near_float32(load, plain, family):
    assert load(family, device="cuda", precision="bfloat16").ask(ASKS) == close_to(plain(family), 0.05)


@pytest.mark.slow
@both_families
def test_compiled_layers_give_the_same_answers_and_new_lengths_compile_nothing(load, plain, family):
    torch.compiler.reset()
    model, compiler = load(family), CompileCounterWithBackend("inductor")
    model.engine.compile(compiler)
    assert model.ask(ASKS) == close_to(plain(family))
    graphs = compiler.frame_count
    model.engine.vision.forget()
    assert model.ask(ASKS[1:4]) == close_to(plain(family)[1:4])
    assert compiler.frame_count == graphs > 0
