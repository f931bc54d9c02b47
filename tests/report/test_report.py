import json
import re
import weakref
from collections import Counter

import numpy as np
import pytest
from browser import chromium, page  # noqa: F401
from PIL import Image
from playwright.sync_api import expect

from sightcheck.errors import UsageError
from sightcheck.media import save_clip
from sightcheck.report import ReportRow, cards, write_report
from sightcheck.report.summary import Summary, cause
from sightcheck.types import Answer, Evidence, Sample, Use, Verdict

RED, BLUE = (220, 20, 20), (20, 20, 220)


def verdict(score, *evidence, criterion="Count", **fields):
    decision = "keep" if score >= 0.6 else "review" if score >= 0.4 else "reject"
    answer = Answer(question="Is it so?", criterion=criterion, probability=score, evidence=evidence)
    return Verdict(**{"status": "ok", "score": score, "decision": decision, "rubrics": [answer]} | fields)


def error(message):
    return Verdict(status="error", error=message)


def picture(path, colour=BLUE):
    Image.new("RGB", (64, 48), colour).save(path, "PNG")
    return path


def clip(path, glitch_at=None):
    frames = np.full((10, 48, 64, 3), BLUE, np.uint8)
    if glitch_at is not None:
        frames[glitch_at, 24:, 32:] = RED
    save_clip(path, frames, 10)
    return path


def stored_cards(path):
    found = re.findall(r'<script type="application/json">(.*?)</script>', path.read_text())
    return [json.loads(text) for text in found]


@pytest.fixture
def show(page, tmp_path):  # noqa: F811
    def show(rows, **options):
        write_report(rows, tmp_path / "page" / "report.html", **options)
        page.goto((tmp_path / "page" / "report.html").as_uri())
        return page

    return show


def test_the_skills_and_tools_that_were_used_are_shown_as_text(show):
    library = {"local-edits": Use(kind="skill"), "read-text": Use(kind="tool", findings={"text": "<b>你好"})}
    view = show([ReportRow("a", None, verdict(0.1, library=library))])
    expect(view.locator(".library")).to_have_text(["Skill local-edits", 'Tool read-text · text: "<b>你好"'])


def test_totals_filters_search_and_order(show):
    rows = [
        ReportRow(f"r{n}", Sample(f"Add {name}", None), verdict(score, criterion=criterion))
        for n, (name, score, criterion) in enumerate(
            [
                ("a cat", 0.9, "Count"),
                ("a dog", 0.1, "Count"),
                ("a cat", 0.2, "Style"),
                ("a hat", 0.45, "Style"),
            ]
        )
    ]
    view = show(
        [
            *rows,
            ReportRow("r10", None, error("a.png is empty")),
            ReportRow("r5", None, error("b.png is empty")),
        ]
    )
    ids = view.locator("article code")
    expect(view.locator("#totals b")).to_have_text(["1", "1", "2", "2"])
    expect(view.locator("#criteria button")).to_have_text(
        [re.compile(r"Style\s+2 of 2"), re.compile(r"Count\s+1 of 2")]
    )
    expect(ids).to_have_text(["r1", "r2", "r3", "r0", "r5", "r10"])
    view.select_option("#sort", "high")
    expect(ids).to_have_text(["r0", "r3", "r2", "r1", "r5", "r10"])
    view.fill("#search", "CAT add")
    expect(ids).to_have_text(["r0", "r2"])
    view.click("#totals .reject")
    expect(ids).to_have_text(["r2"])
    view.fill("#search", "")
    for target, expected in [
        ("#criteria button >> nth=0", ["r3", "r2"]),
        ("#causes button", ["r5", "r10"]),
        ("#histogram button >> nth=18", ["r0"]),
    ]:
        view.click("#filters button")
        view.click(target)
        expect(ids).to_have_text(expected)
    expect(view.locator("#sampling")).to_have_count(0)


def test_users_text_stays_text(show, tmp_path):
    text = "</script><!--<script>alert(1)</script><img src=x onerror=alert(2)>\"'{{ 7*7 }}&amp;杯"
    file = picture(tmp_path / "a #1?%20'\"<b>杯.png")
    found = Evidence(source=text, probability=0.1, note=text, measurements={text: 1})
    answer = Answer(question=text, criterion=text, probability=0.1, evidence=[found], note=text)
    said = verdict(0.1, rubrics=[answer], reason=text, judge=text, categories={text: 0.1})
    view = show(
        [
            ReportRow(text, Sample(text, file), said),
            ReportRow("\udc80", Sample("\ud83d", "\udc80"), error(text)),
        ]
    )
    for part in ("h3", "article code", ".reason", "summary", "li", ".categories", "#criteria", "header code"):
        expect(view.locator(part).first).to_contain_text(text)
    expect(view.locator("figcaption").first).to_have_text(f"Candidate {file.name}")
    assert view.eval_on_selector_all("img", "images => images.map(image => image.alt)") == ["Candidate"]
    view.click("#criteria button")
    expect(view.locator("article")).to_have_count(1)
    assert [url for url in view.requests if not url.startswith("data:")] == [view.url]


def test_clips_play_and_crops_show_the_evidence_without_their_files(show, tmp_path):
    source, candidate = clip(tmp_path / "in.mp4"), clip(tmp_path / "out.mp4", glitch_at=7)
    found = Evidence(source="glitch", probability=0.1, box=(0.5, 0.5, 1, 1), time=0.7)
    view = show([ReportRow("1", Sample("Do it", candidate, [source]), verdict(0.1, found))])
    source.unlink(), candidate.unlink()
    view.reload()
    left, right = (view.locator("video").nth(n).bounding_box() for n in (0, 1))
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
    colours = view.eval_on_selector_all(
        ".crops img",
        """images => images.map(image => {
            const canvas = new OffscreenCanvas(1, 1).getContext("2d");
            canvas.drawImage(image, 0, 0, 1, 1);
            return [...canvas.getImageData(0, 0, 1, 1).data].slice(0, 3);
        })""",
    )
    assert np.abs(np.subtract(colours, [BLUE, RED])).max() < 20
    view.click(".together")
    for video in view.locator("video").all():
        video.evaluate(
            "video => new Promise(done => video.ontimeupdate = () => video.currentTime > 0.2 && done())"
        )
    view.click(".crops")
    assert view.locator("video").last.evaluate("v => v.paused && v.currentTime") == pytest.approx(
        0.7, abs=0.01
    )
    box = view.locator(".box").last.bounding_box()
    assert box["width"] == pytest.approx(right["width"] / 2, abs=1)


def test_a_clip_past_the_budget_plays_from_its_file(show, tmp_path, monkeypatch):
    monkeypatch.setattr(cards, "CLIP_BYTES", 0)
    file = clip(tmp_path / "a #1?%20'\"<b>杯.mp4")
    view = show([ReportRow("1", Sample("Do it", file), verdict(0.9))])
    expect(view.locator("video")).to_have_js_property("duration", 1)
    file.unlink()
    view.reload()
    expect(view.locator("figure")).to_contain_text("First frame only")
    expect(view.locator("figure img")).to_have_js_property("naturalWidth", 64)


def test_missing_and_damaged_files_cost_only_their_own_picture(show, tmp_path):
    good, damaged = picture(tmp_path / "good.png"), clip(tmp_path / "cut.mp4")
    damaged.write_bytes(damaged.read_bytes()[:300])
    outside = Evidence(source="x", probability=0.1, box=(-1, 2, 5, -3), time=99)
    samples = [Sample("a", damaged, [good]), Sample("b", good.read_bytes(), [tmp_path / "gone.png"])]
    view = show([ReportRow(s.instruction, s, verdict(0.1, outside)) for s in samples])
    expect(view.locator(".problem")).to_contain_text(["cut.mp4 is damaged", "gone.png does not exist"])
    assert view.eval_on_selector_all(".frame img", "all => all.map(image => image.naturalWidth)") == [64, 64]


def test_a_large_run_has_exact_totals_and_says_what_it_shows(show):
    keep, reject = verdict(0.9), verdict(0.1)
    rows = [ReportRow(str(n), None, keep if n % 3 else reject) for n in range(3000)]
    view = show([*rows, ReportRow("e", None, error("no instruction"))], samples=41, seed=3)
    expect(view.locator("#totals b")).to_have_text(["2,000", "0", "1,000", "1"])
    expect(view.locator("#sampling")).to_contain_text(
        "(seed 3): 20 of 2,000 kept, 20 of 1,000 rejected, 1 of 1 errors."
    )
    expect(view.locator("article")).to_have_count(30)
    view.click("#more")
    expect(view.locator("article")).to_have_count(41)
    expect(view.locator("#more")).to_be_hidden()


def test_an_empty_page_follows_the_colour_scheme(show):
    view = show([])
    light = view.evaluate("getComputedStyle(document.body).backgroundColor")
    view.emulate_media(color_scheme="dark")
    expect(view.locator("body")).not_to_have_css("background-color", light)
    expect(view.locator("#count")).to_have_text("0 of 0")


def test_the_sample_follows_the_seed_and_not_the_order(tmp_path):
    rows = [ReportRow(str(n), None, verdict(n % 10 / 10)) for n in range(500)]

    def page_of(rows, seed):
        totals = write_report(rows, tmp_path / "r.html", samples=20, seed=seed)
        assert totals == Counter(keep=200, review=100, reject=200)
        return [card["id"] for card in stored_cards(tmp_path / "r.html")]

    assert page_of(rows, 0) == page_of(reversed(rows), 0) != page_of(rows, 1)


def test_memory_does_not_follow_the_rows():
    summary, alive = Summary(10, 0), weakref.WeakValueDictionary()
    for n in range(3000):
        alive[n] = said = verdict(0.1, criterion=f"c{n}")
        summary.add(ReportRow(str(n), None, said))
    assert len(alive) <= 11
    assert len(summary.failed) == 501 and summary.failed.total() == 3000


def test_the_files_of_an_error_are_named_but_never_opened(tmp_path, monkeypatch):
    monkeypatch.setattr(cards, "open_footage", lambda *_: pytest.fail("opened"))
    write_report(
        [ReportRow("1", Sample("a", picture(tmp_path / "a.png")), error("hung"))], tmp_path / "r.html"
    )
    assert stored_cards(tmp_path / "r.html")[0]["media"] == [{"role": "Candidate", "name": "a.png"}]


def test_only_a_report_is_replaced_and_only_by_a_whole_one(tmp_path):
    theirs, ours = tmp_path / "index.html", tmp_path / "report.html"
    theirs.write_text("<!doctype html>\nmine")
    for path in theirs, tmp_path:
        with pytest.raises(UsageError, match="not a Sightcheck report"):
            write_report([], path)
    assert theirs.read_text() == "<!doctype html>\nmine"

    def interrupted():
        yield ReportRow("2", None, verdict(0.9))
        raise OSError("the disk went away")

    write_report([], ours)
    write_report([ReportRow("1", None, verdict(0.9))], ours)
    with pytest.raises(OSError, match="disk"):
        write_report(interrupted(), ours)
    assert [card["id"] for card in stored_cards(ours)] == ["1"]
    assert sorted(tmp_path.iterdir()) == [theirs, ours]


@pytest.mark.parametrize(
    ("message", "general"),
    [
        ("/my data/a cat is here.png does not exist", "A file does not exist"),
        ("out/a1.mp4 ends after 15 of 30 frames", "A file ends after N of N frames"),
        ("/out/no-suffix is empty", "A file is empty"),
        ("line 12: no instruction", "No instruction"),
        ("line 3: task 'x' is not known", "Task … is not known"),
        ("the server answered HTTP 429", "The server answered HTTP 429"),
    ],
)
def test_like_errors_share_a_cause(message, general):
    assert cause(message) == general
