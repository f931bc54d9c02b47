"""The HTTP contract, against a live server with a scripted model."""

import base64
import json

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from serving import INSTRUCTION, SOURCE, bare, cheap_judge, data_uri, edit, frames, serving

from sightcheck import Pixels, Verdict
from sightcheck.errors import UsageError
from sightcheck.rollouts import wire
from sightcheck.serve.settings import ServerSettings

TOKEN = "a-secret-for-the-tests"
BINARY = {"Content-Type": wire.CONTENT_TYPE}


def row(number=0, **more):
    return {
        "instruction": INSTRUCTION,
        "source": data_uri(SOURCE),
        "candidate": data_uri(edit(number)),
    } | more


def score(number, **more):
    return cheap_judge().score(INSTRUCTION, source=SOURCE, candidate=edit(number), **more)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    (folder / "allowed").mkdir()
    for path in (folder / "allowed/edit.png", folder / "private.png"):
        edit(0).save(path)
    (folder / "allowed/link.png").symlink_to(folder / "private.png")
    return folder


@pytest.fixture(scope="module")
def live(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIGHTCHECK_CACHE", str(folder / "cache"))
        with serving(folders=[folder / "allowed"], video_fps=4, max_request_bytes=1 << 20) as live:
            yield live


def test_verdicts_equal_the_judges_in_order_and_a_bad_file_costs_one(live):
    broken = row(candidate=data_uri(edit(0))[:102])
    rows = [row(1, id="a", rating=3), broken, row(2, rubrics=["Is it red?"])]
    reply = live.post("/v1/score", {"samples": rows})
    first, second, third = map(Verdict.model_validate, reply.json()["verdicts"])
    assert (first, third) == (score(1), score(2, rubrics=["Is it red?"]))
    assert (second.status, second.score) == ("error", None)
    assert reply.json()["judge"] == reply.headers["Sightcheck-Judge"] == first.judge


def test_weights_steer_one_request(live):
    weights = {"Content Preservation": 9}
    [verdict] = live.post("/v1/score", {"samples": [row()], "weights": weights}).json()["verdicts"]
    steered = cheap_judge().with_formula(weights).score(INSTRUCTION, source=SOURCE, candidate=edit(0))
    assert verdict["score"] == steered.score != score(0).score


def test_health_metrics_and_openapi(live):
    assert live.post("/v1/score", {"samples": []}).json()["verdicts"] == []
    live.post("/v1/score", {"samples": [row()]})
    assert live.get("/health").json() == {"status": "ok", "judge": cheap_judge().fingerprint, "waiting": 0}
    assert 'sightcheck_samples_total{outcome="ok"}' in live.get("/metrics").data.decode()
    assert {"/v1/score", "/v1/rewards", "/compute"} <= live.get("/openapi.json").json()["paths"].keys()


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ({"samples": [{"instruction": "x"}]}, "samples.0.candidate"),
        ({"samples": [row(task="painting")]}, "samples.0.task"),
        ({"samples": [row(instruction="\ud800")]}, "samples.0.instruction"),
        ({"samples": [], "weights": {"Beauty": 1}}, "no category 'Beauty'"),
        ({"samples": [], "weights": {"Custom": -1}}, "Custom"),
        ({"samples": [], "weights": {"Custom": float("nan")}}, "finite"),
        ({"samples": [{"instruction": "x", "candidate": "data:"}] * 257}, "at most 256"),
    ],
)
def test_a_mistake_is_a_422_that_names_it_and_does_not_repeat_the_media(live, body, says):
    reply = live.post("/v1/score", body=json.dumps(body), headers={"Content-Type": "application/json"})
    assert reply.status == 422 and says in reply.json()["error"] and b"base64" not in reply.data


def test_files_are_read_only_in_an_allowed_folder(live, folder):
    def post(candidate):
        return live.post("/v1/score", {"samples": [row(candidate=candidate)]})

    for inside in ("edit.png", str(folder / "allowed/edit.png")):
        assert post(inside).json()["verdicts"][0]["score"] == score(0).score
    for outside in ("../private.png", "link.png", str(folder / "private.png"), f"{live.url}/health", "a\0b"):
        assert post(outside).status == 403


def test_no_route_reads_a_path_that_was_not_allowed(folder):
    path = str(folder / "private.png")
    request = {
        "media": [{"kind": "file", "content": path}],
        "samples": [{"instruction": "x", "candidate": 0}],
    }
    with serving() as live:
        assert live.post("/v1/score", {"samples": [row(candidate=path)]}).status == 403
        [outcome] = live.post("/v1/rewards", body=msgpack.packb(request), headers=BINARY).json()["outcomes"]
    assert "as bytes or as a data URI" in outcome["verdict"]["error"]


def test_a_large_request_is_refused_with_or_without_a_length(live):
    body = b" " * (2 << 20)
    assert live.post("/v1/rewards", body=body, headers=BINARY).status == 413
    for path, headers in (("/v1/rewards", BINARY), ("/v1/score", {"Content-Type": "application/json"})):
        assert live.post(path, body=iter([body]), headers=headers).status == 413


def test_the_binary_route_takes_only_its_own_data(live):
    def post(request):
        return live.post("/v1/rewards", body=msgpack.packb(request), headers=BINARY)

    def holding(**array):
        media = {"kind": "raw", "data": {"dtype": "|u1", "shape": [8, 8, 3], "content": b"short"} | array}
        return {"media": [media], "samples": [{"instruction": "x", "candidate": 0}]}

    assert live.post("/v1/rewards", {}).status == 415
    assert live.post("/v1/rewards", body=b"\xc1", headers=BINARY).status == 400
    assert post({"media": [], "samples": [{"instruction": "x", "candidate": 3}]}).status == 400
    assert post(holding(dtype="|O")).status == 422
    [outcome] = post(holding()).json()["outcomes"]
    assert (outcome["verdict"]["status"], outcome["forfeit"]) == ("error", "")


ODD = st.sampled_from([None, 0, -1, 2**63, 1e308, float("nan"), "", "TCHW", b"x", [], [0, 1], [1, 1], {}])
ARRAY = {"dtype": "|u1", "shape": [2, 8, 8, 3], "content": bytes(range(192)) * 2}


@settings(max_examples=100, deadline=None, database=None, derandomize=True)
@given(
    st.dictionaries(
        st.sampled_from(["data", "layout", "value_range", "fps", "sound", "sample_rate"]), ODD, max_size=1
    ),
    st.dictionaries(
        st.sampled_from(["instruction", "candidate", "sources", "mask", "rubrics"]), ODD, max_size=1
    ),
)
def test_no_odd_field_in_a_binary_request_is_a_500(live, in_media, in_sample):
    media = {"kind": "raw", "data": ARRAY, "layout": "THWC", "fps": 2} | in_media
    request = {"media": [media], "samples": [{"instruction": "A ramp.", "candidate": 0} | in_sample]}
    assert live.post("/v1/rewards", body=msgpack.packb(request), headers=BINARY).status in (200, 400, 422)


def test_another_address_needs_a_token():
    with pytest.raises(UsageError, match="SIGHTCHECK_TOKEN"):
        ServerSettings(host="0.0.0.0")
    with pytest.raises(UsageError, match="at least 16"):
        ServerSettings(host="0.0.0.0", token="short")


def test_a_token_guards_all_but_health():
    basic = "Basic " + base64.b64encode(f"any:{TOKEN}".encode()).decode()
    with serving(token=TOKEN) as live:
        assert (live.get("/health").status, live.get("/metrics").status) == (200, 401)
        for offered, status in [(f"Bearer {TOKEN}", 200), (basic, 200), ("Bearer é", 401), ("Basic =é", 401)]:
            assert (
                live.post("/v1/score", {"samples": []}, headers={"Authorization": offered}).status == status
            )


def test_without_a_token_only_localhost_is_answered(live):
    assert live.get("/health", headers={"Host": f"localhost:{live.port}"}).status == 200
    assert live.get("/health", headers={"Host": "elsewhere.invalid"}).status == 403


def test_compute_tells_the_policys_faults_from_ours(live):
    images = [bare(edit(1)), bare(edit(2)), bare(Image.new("RGB", (64, 64))), bare(edit(3))[:80]]
    body = {"prompt": [INSTRUCTION] * 4, "image": images, "video": None, "condition_videos": None}
    reply = live.post("/compute", body | {"condition_images": [[bare(SOURCE)]] * 4}).json()
    scored = [score(1).score, score(2).score, 0]
    assert reply["rewards"] == pytest.approx([*scored, sum(scored) / 3]) and list(reply["failed"]) == ["3"]

    reply = live.post("/compute", body | {"condition_images": [[bare(SOURCE)[:80]]] * 4})
    assert reply.status == 422 and "source 1" in reply.json()["error"]
    assert "3 items for 4 prompts" in live.post("/compute", body | {"image": images[:3]}).json()["error"]


def test_compute_takes_clips_at_the_declared_rate(live):
    source, candidate = ([bare(Image.fromarray(frame)) for frame in frames(n)] for n in (5, 1))
    body = {"prompt": [INSTRUCTION], "video": [candidate], "condition_videos": [[source]]}
    direct = cheap_judge().score(
        INSTRUCTION, source=Pixels(frames(5), fps=4), candidate=Pixels(frames(1), fps=4)
    )
    assert live.post("/compute", body).json()["rewards"] == [direct.score]
    with serving() as undeclared:
        assert "--video-fps" in undeclared.post("/compute", body).json()["error"]
