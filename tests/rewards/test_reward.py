"""The one reward function, in process and over HTTP."""

import pickle
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pictures import GREEN, square
from PIL import Image, ImageCms
from scripted import ScriptedModel
from scripted_server import ScriptedServer
from serving import INSTRUCTION, SOURCE, HeldModel, cheap_judge, edit, edits, frames, png, serving

from sightcheck import Pixels, Rubric, Sample
from sightcheck.errors import ModelUnavailableError, UsageError
from sightcheck.examples import FOLDER
from sightcheck.media import load
from sightcheck.rewards import ChangedJudgeError, Reward, RewardError, backends
from sightcheck.rollouts import wire
from sightcheck.rollouts.log import RolloutLog
from sightcheck.rollouts.portable import make_portable
from sightcheck.rollouts.scoring import decode_rollout
from sightcheck.runs import Dataset

NAN = Pixels(np.full((64, 64, 3), np.nan), value_range=(0, 1))
RAMP = np.random.default_rng(0).random((3, 48, 64))
TONE = np.sin(np.arange(44_100) / 20)[None].repeat(2, 0)


def with_info(picture, **info):
    picture.info.update(info)
    return picture


def turned():
    picture = edit(0).crop((0, 0, 64, 40))
    picture.getexif()[0x0112] = 6
    return picture


def travelled(candidate, sampling):
    [rollout] = make_portable([Sample("x", candidate)])
    [sample], _ = wire.unpack(wire.pack([rollout.sample], {}))
    return decode_rollout(sample, sampling).candidate


def whole(media):
    return [frame for _, frame in media.footage.scan()], media.times, media.footage.sound()


@pytest.fixture
def dead_url():
    with socket.socket() as held:  # bound, so that nobody else can be there, and not listening
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize(
    "candidate",
    [
        Pixels(RAMP, value_range=(0, 1)),
        Pixels(RAMP.astype(np.float16) * 2 - 1, value_range=(-1, 1)),
        Pixels(RAMP * 1.1 - 0.05, value_range=(0, 1)),
        Pixels(RAMP * 0.1 + 0.9, value_range=(-1, 1)),
        Pixels((RAMP * 65535).astype(">u2"), value_range=(0, 65535)),
        Pixels(frames(1, 3).transpose(3, 0, 1, 2), layout="CTHW", fps=3),
        Pixels(frames(1), fps=4, sound=TONE, sample_rate=44_100),
        Pixels([Image.fromarray(frame).convert("P") for frame in frames(1)], fps=4),
        Pixels([RAMP, RAMP**2], layout="TCHW", value_range=(0, 1), fps=2),
        edit(0),
        turned(),
        *(edit(0).convert(mode) for mode in ("L", "1", "P", "CMYK")),
        Image.fromarray((np.dstack([*RAMP, RAMP[0]]) * 255).astype(np.uint8)),
        with_info(edit(0), transparency=(200, 20, 30)),
        with_info(edit(0), icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()),
        FOLDER / "ball.mp4",
        {"bytes": png(edit(0)), "path": None},
    ],
    ids=lambda candidate: type(candidate).__name__,
)
def test_no_pixel_or_sound_sample_changes_on_the_way(candidate, judge):
    np.testing.assert_equal(
        whole(travelled(candidate, judge.sampling)), whole(load(candidate, judge.sampling))
    )


def test_floats_in_range_travel_as_bytes_and_a_groups_source_once():
    source = np.asarray(SOURCE)
    floats = Pixels(source / 255, value_range=(0, 1))
    rollouts = make_portable([Sample(INSTRUCTION, floats, [source.copy()]) for _ in range(16)])
    assert len({rollout.group for rollout in rollouts}) == 1
    assert len(wire.pack([rollout.sample for rollout in rollouts], {})) < 17.5 * source.nbytes


def test_rewards_equal_the_judges_whatever_the_order_and_the_split(reward, judge, monkeypatch):
    monkeypatch.setattr(backends, "REQUEST_SAMPLES", 3)
    words, mask = ["red", "green", "blue"], Image.new("L", (64, 64), 255)
    samples = [Sample(f"Make the square {words[n % 3]}.", edit(n), [SOURCE]) for n in range(10)]
    samples += [
        Sample(
            INSTRUCTION, edit(0), [SOURCE], [square(GREEN)], mask, "image-edit", [Rubric(question="Red?")]
        ),
        Sample("A red square slides.", Pixels(frames(1), fps=4, sound=TONE, sample_rate=44_100)),
    ]
    scores = reward(samples)
    assert [outcome.verdict for outcome in scores.outcomes] == judge.score_batch(samples)
    assert len(set(scores.rewards)) == 12 and reward.fingerprint == judge.fingerprint
    assert reward([]).filled() == []


def test_weights_steer_and_categories_are_reported(where, judge):
    weights = {"Content Preservation": 9.0}
    scores = Reward(where, weights=weights)(edits(2))
    verdicts = judge.with_formula(weights).score_batch(edits(2))
    assert [outcome.verdict for outcome in scores.outcomes] == verdicts
    kept = np.mean([verdict.categories["Content Preservation"] for verdict in verdicts])
    assert scores.summary()["Content Preservation"] == pytest.approx(kept)
    with pytest.raises(UsageError, match="no category 'Beauty'"):
        Reward(where, weights={"Beauty": 1})(edits(1))


def test_nan_blank_and_absent_outputs_earn_the_lowest_reward(reward):
    mute = Pixels(frames(1), fps=4, sound=TONE * np.nan, sample_rate=44_100)
    candidates = [NAN, Image.new("RGB", (64, 64), "grey"), None, mute]
    scores = reward([Sample(INSTRUCTION, candidate, [SOURCE]) for candidate in candidates])
    assert scores.rewards == [0, 0, 0, 0] and reward.counts["forfeit"] == 4 and not reward.counts["failed"]


@pytest.mark.parametrize("candidate", [edit(0), NAN, None, Image.new("RGB", (64, 64))], ids=type)
def test_a_missing_or_broken_source_never_does(reward, candidate, tmp_path):
    jpeg = tmp_path / "cut.jpg"
    SOURCE.save(jpeg)
    jpeg.write_bytes(jpeg.read_bytes()[:-200])
    sources = [[tmp_path / "absent.png"], [jpeg], [NAN], [None], []]
    scores = reward([Sample(INSTRUCTION, candidate, each, task="image-edit") for each in sources])
    assert scores.rewards == [None] * 5 and reward.counts["failed"] == 5


def test_an_undeclared_range_or_layout_is_a_failure_and_not_a_guess(reward):
    ambiguous = {"data": frames(1, 3).transpose(0, 3, 1, 2), "fps": 3}
    scores = reward([Sample("x", RAMP), Sample("x", ambiguous), Sample("x", {"data": RAMP, "range": (0, 1)})])
    errors = [outcome.verdict.error for outcome in scores.outcomes]
    assert scores.rewards == [None] * 3
    assert "value_range=" in errors[0] and 'layout="CTHW"' in errors[1] and "range" in errors[2]


def test_a_failure_has_no_advantage(reward):
    other = Sample("Make the square green.", edit(9), [SOURCE])
    scores = reward([*edits(3), Sample(INSTRUCTION, b"not a picture", [SOURCE]), other])
    filled = scores.filled()
    assert scores.rewards[3] is None and filled[3] == pytest.approx(np.mean(filled[:4]))
    assert reward([Sample(INSTRUCTION, "absent.png", [SOURCE])]).filled() == [filled[3]]
    assert reward([Sample("Unseen.", b"x", [SOURCE])] * 2).filled() == [np.mean(np.delete(filled, 3))] * 2
    with pytest.raises(RewardError, match="the candidate"):
        scores.strict()


def test_a_dead_server_abstains_and_then_raises(dead_url):
    reward = Reward(dead_url, retries=1)
    scores = reward(edits(8))
    assert scores.rewards == [None] * 8 and "in 2 tries" in scores.outcomes[0].verdict.error
    with pytest.raises(RewardError, match="no reward for a sample"):
        scores.filled()
    with pytest.raises(RewardError, match="16 of the last 16"):
        reward(edits(8))


def test_a_time_out_abstains():
    model = HeldModel()
    with serving(cheap_judge(model)) as live:
        scores = Reward(live.url, timeout=0.1, retries=1)(edits(2))
        model.free.set()
    assert scores.rewards == [None, None] and "timed out" in scores.outcomes[0].verdict.error


def test_a_restarted_server_is_used_only_if_its_judge_is_the_same():
    with serving() as live:
        reward = Reward(live.url)
        before = reward(edits(1)).rewards
    with serving(port=live.port):
        assert reward(edits(1)).rewards == before
    with serving(cheap_judge(ScriptedModel(name="other")), port=live.port):
        for same in (reward, pickle.loads(pickle.dumps(reward))):
            with pytest.raises(ChangedJudgeError, match=reward.fingerprint):
                same(edits(1))


def test_a_wrong_token_raises_at_once(monkeypatch):
    with serving(token="a-secret-for-the-tests") as live:
        with pytest.raises(UsageError, match="401"):
            Reward(live.url, token="wrong")(edits(1))
        monkeypatch.setenv("SIGHTCHECK_TOKEN", "a-secret-for-the-tests")
        assert Reward(live.url)(edits(1)).rewards[0] > 0


@pytest.mark.parametrize(
    "wrong",
    [{"judge": "localhost:8400"}, {"judge": "http://:8400"}, {"token": "hunter2\nmore"}, {"weight": {}}],
)
def test_a_slip_is_refused_before_any_request_and_quotes_no_token(wrong, dead_url):
    with pytest.raises(UsageError, match=r"address|token|no option") as caught:
        Reward(**{"judge": dead_url} | wrong)
    assert "hunter2" not in str(caught.value)


def test_a_wrong_model_raises_at_once_but_one_that_goes_away_is_a_failure(monkeypatch):
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.001)
    with ScriptedServer() as server:
        with pytest.raises(ModelUnavailableError, match="no model 'other'"):
            Reward(base_url=server.url, model="other", setting="single")(edits(1))
        reward = Reward(base_url=server.url, setting="single")
        assert reward(edits(1)).rewards[0] > 0
    assert [reward(edits(2)[1:]).rewards for _ in range(2)] == [[None], [None]]


def test_flat_groups_are_reported(reward, caplog):
    scores = reward([*edits(2), *[Sample("Make it green.", edit(0), [SOURCE])] * 2])
    assert scores.summary()["flat_groups"] == 0.5 and reward.counts["flat_groups"] == 1
    assert "all but equal" in caplog.text


def test_a_file_name_that_is_used_again_is_read_again(reward, tmp_path):
    path, rewards = tmp_path / "rollout.png", []
    for number in range(2):
        edit(number).save(path)
        rewards += reward([Sample(INSTRUCTION, path, [SOURCE])]).rewards
    assert rewards == reward(edits(2)).rewards


def test_logged_rollouts_are_a_dataset_that_scores_the_same(judge, tmp_path):
    with serving(log_to=tmp_path, log_share=1) as live:
        rewards = Reward(live.url)(edits(3)).rewards
    Reward(judge, log_to=tmp_path, log_share=1)([Sample("A square slides.", Pixels(frames(1), fps=4))])
    *rows, clip = Dataset(tmp_path / "rollouts.jsonl")
    verdicts = judge.score_batch([row.samples()[0] for row in rows])
    assert verdicts == [row.verdicts[0] for row in rows] and {v.score for v in verdicts} == set(rewards)
    assert judge.score_batch(clip.samples())[0].task == "text-to-video"
    assert len({row.group for row in rows}) == 1 and len(list(tmp_path.glob("media/*"))) == 5


def test_the_log_keeps_a_share_of_whole_groups(judge, tmp_path, monkeypatch):
    monkeypatch.setattr("sightcheck.rollouts.log.DRAW_SECONDS", 1e12)
    log, [verdict] = RolloutLog(tmp_path, 0.25), judge.score_batch(edits(1))
    for number in range(160):
        log.offer(decode_rollout(Sample(f"Prompt {number // 2}.", edit(number % 2)), judge.sampling), verdict)
    groups = [row.group for row in Dataset(tmp_path / "rollouts.jsonl")]
    assert 10 <= len(set(groups)) <= 30 and len(groups) == 2 * len(set(groups))


CLIENT = """
import sys

LIGHT = {"sightcheck", "pictures", "numpy", "PIL", "msgpack", "urllib3", "pydantic", "pydantic_core",
         "annotated_types", "typing_extensions", "typing_inspection", *sys.stdlib_module_names}

class OnlyLight:
    def find_spec(self, name, path, target=None):
        if name.partition(".")[0] not in LIGHT and not name.startswith("_sysconfigdata"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, OnlyLight())
import numpy as np
from pictures import BLUE, square
from sightcheck.rewards import Reward, flow_grpo, trl, verl

images = np.asarray(square(size=64)).transpose(2, 0, 1)[None] / 255
reward_fn = flow_grpo.FlowGRPOReward(Reward(sys.argv[1]))
details, _ = reward_fn(images, [sys.argv[2]], [{}], [square(BLUE, size=64)])
assert not {"torch", "transformers", "cv2", "av"} & sys.modules.keys()
print(details["avg"][0])
"""


def test_the_client_runs_on_the_light_install_alone(url, judge):
    command = [sys.executable, "-c", CLIENT, url, INSTRUCTION]
    run = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert float(run.stdout) == judge.score(INSTRUCTION, source=SOURCE, candidate=square(size=64)).score
