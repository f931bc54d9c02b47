import signal
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from browser import chromium, page  # noqa: F401
from clips import moving_square, tone, write_clip
from datasets_for_runs import grey, read_rows
from playwright.sync_api import expect
from responding import GOAL, INVENTED, direct, small, street
from reviewing import result, said, write_results

from sightcheck.media import save_clip
from sightcheck.runs import Dataset

TEXT = "</script><img src=x onerror=alert(1)>\"'{{ 7*7 }}&amp;杯"


@pytest.fixture
def start(tmp_path):
    """Runs the real command, and gives its process and address."""
    started = []

    def start(results):
        command = [sys.executable, "-c", "from sightcheck.cli import main; main()", "review", results]
        started.append(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True))
        return started[-1], started[-1].stdout.readline().strip()

    yield start
    for process in started:
        process.kill()
        process.communicate()


def press(view, *keys):
    for key in keys:
        expect(view.locator("#stage")).to_have_attribute("aria-busy", "false", timeout=30_000)
        view.keyboard.insert_text(key[0]) if isinstance(key, list) else view.keyboard.press(key)
    expect(view.locator("#stage")).to_have_attribute("aria-busy", "false", timeout=30_000)


def test_a_response_is_shown_and_labelled_by_dimension(page, start, tmp_path):  # noqa: F811
    street("van").save(tmp_path / "van.png")
    [verdict] = direct(small(), [INVENTED])
    row = {"instruction": GOAL, "source": "van.png", "response": INVENTED, "verdict": verdict.model_dump()}
    page.goto(start(write_results(tmp_path, [row]))[1])
    press(page, "6", "8", "8")
    expect(page.locator(".response")).to_contain_text(INVENTED)
    expect(page.locator("#dimensions [aria-pressed=true]")).to_contain_text(["match: yes", "ground: no"])
    [label] = read_rows(tmp_path / "labels.jsonl")
    assert (label["response"], label["ratings"]) == (INVENTED, {"match": 1, "ground": 0})


def test_labels_by_keyboard_survive_a_killed_server(page, start, tmp_path):  # noqa: F811
    rows = [
        result("near", 0, said(0.55, TEXT), instruction=TEXT, note=TEXT),
        result("good", 0.9),
        result("bad", 0.1),
        {"id": "pair", "instruction": "Two", "candidate_a": "good.png", "candidate_b": "bad.png"}
        | {"verdict_a": said(0.7), "verdict_b": said(0.71)},
    ]
    results, path = write_results(tmp_path / "in", rows), tmp_path / "labels.jsonl"
    server, url = start(results)
    page.goto(url)
    title = page.locator("#stage > h3")
    press(page)
    expect(title).to_have_text(TEXT)
    press(page, "x", "l", ["Five is 5"], "Enter", "ArrowDown", "x", "x", "w", [TEXT], "Enter", "Shift+Digit2")
    expect(page.locator("#written p")).to_have_text([f"Note: {TEXT}", f"{TEXT}: Five is 5"])
    expect(page.locator("summary .badge")).to_have_text(["You: no", "You: yes"])
    press(page, "n", "c", "ArrowRight")
    expect(page.locator("figcaption b")).to_have_text(["Candidate A", "Candidate B"])
    press(page, "a")
    expect(page.locator("#finished")).to_be_visible()
    press(page, "f", ["good"], "Enter", "n")
    expect(title).to_have_text("Draw bad")

    server.kill()
    server.wait()
    press(page, "1")
    expect(page.locator("#trouble")).to_contain_text("Not saved")
    expect(title).to_have_text("Draw bad")
    near, good, pair = Dataset(path)
    assert (near.rating, near.usable, near.note) == (0.25, False, TEXT)
    assert near.fields["clarifications"] == {TEXT: "Five is 5"}
    assert [rubric.label for rubric in near.rubrics] == [False, True]
    assert (good.usable, pair.preference) == (False, "a")
    assert all(address.startswith((url, "data:")) for address in page.requests)

    server, url = start(results)
    page.goto(url)
    press(page)
    expect(title).to_have_text("Draw bad")
    press(page, "c", "ArrowLeft", "ArrowLeft")
    expect(page.locator("#answers [aria-pressed=true]")).to_have_text("AA is better")
    press(page, "c", "f", ["good"], "Enter", "Delete")
    expect(page.locator("#progress")).to_contain_text("3 saved")
    server.send_signal(signal.SIGINT)
    assert server.wait() == 0
    near, pair, bad = read_rows(path)
    assert (pair["preference"], bad["usable"]) == ("b", False)
    assert near["batch"] != pair["batch"] == bad["batch"]


def test_clips_play_side_by_side_with_sound(page, start, tmp_path):  # noqa: F811
    write_clip(tmp_path / "old.avi", moving_square(20), sound=tone(2), codec="mpeg4")  # No browser plays it.
    save_clip(tmp_path / "new.mp4", moving_square(20), 10, tone(2))
    page.goto(start(write_results(tmp_path, [result("clip", 0.9, source="old.avi", candidate="new.mp4")]))[1])
    press(page, "s", "s")
    videos = page.locator("video")
    expect(videos).to_have_count(2)
    for video in videos.all():
        expect(video).to_have_js_property("videoWidth", 64)
        expect(video).to_have_js_property("paused", False)
    videos.last.evaluate(
        "video => new Promise((done) => (video.ontimeupdate = () => video.currentTime > 0.2 && done()))"
    )
    assert videos.last.evaluate("video => video.src.includes('/media/') && video.webkitAudioDecodedByteCount")
    assert videos.evaluate_all("all => all.map((video) => video.muted)") == [True, False]
    source, candidate = (video.bounding_box() for video in videos.all())
    assert source["y"] == candidate["y"] and source["x"] < candidate["x"]
    press(page, "s", "Space")
    assert videos.evaluate_all("all => all.map((v) => [v.muted, v.paused])") == [[False, True], [True, True]]


def test_other_sites_and_other_files_are_refused(start, tmp_path):
    (tmp_path / "notes.txt").write_text("private words")
    grey(tmp_path / "unlisted.png", 9)
    url = urlsplit(start(write_results(tmp_path, [result("a", 0.9, source="notes.txt")]))[1])

    def ask(path, body=None, **headers):
        with closing(HTTPConnection(url.netloc)) as connection:
            address = path if path.startswith("/") else url.path + path
            connection.request(
                "PUT" if body else "GET", address, body, {"Content-Type": "application/json"} | headers
            )
            response = connection.getresponse()
            assert b"private words" not in response.read()
            assert response.headers["Cross-Origin-Resource-Policy"] == "same-origin"
            return response.status

    own, label = f"http://{url.netloc}", '{"rating": 1}'
    assert ask("media/0/0/1") == 200
    assert ask("media/0/0/0") == 422
    assert {ask(path) for path in ("media/0/0/2", "media/-1/0/0", "unlisted.png", "../notes.txt")} == {404}
    assert {ask("/queue"), ask("queue", Host="site.example"), ask("queue", Origin="null")} == {403}
    assert {ask("labels/0", label), ask("labels/0", label, Origin="http://site.example")} == {403}
    for bad in ('{"rating": 7}', '{"rating": NaN}', '{"preference": "a"}', '{"rubrics": {"Eh?": true}}', "{"):
        assert ask("labels/0", bad, Origin=own) == 422
    assert not (tmp_path / "labels.jsonl").exists()
    assert ask("labels/0", label, Origin=own) == 200
