import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from clips import moving_square, write_clip
from datasets_for_runs import make_dataset, never, read_rows, write_rows
from scripted_server import Response, ScriptedServer


def ids(folder="out"):
    names = ("kept", "review", "rejected", "errors")
    return [[row["id"] for row in read_rows(Path(folder, f"{name}.jsonl"))] for name in names]


def test_filter_sorts_every_row_and_says_why(sightcheck, tmp_path, monkeypatch):
    data = make_dataset(tmp_path / "in", [10, 150, 240, 250], lambda level: {"owner": "me"})
    (tmp_path / "in/media/250.png").unlink()
    status, output, messages = sightcheck("filter", data, "-o", "out")
    assert (status, output) == (1, "")
    assert "4 rows: 1 kept, 1 to review, 1 rejected, 1 failed" in messages
    assert "250.png does not exist" in messages
    assert ids() == [[240], [150], [10], [250]]
    (rejected,) = read_rows(tmp_path / "out/rejected.jsonl")
    assert rejected["owner"] == "me" and (tmp_path / "out" / rejected["candidate"]).is_file()
    assert rejected["verdict"]["reason"].startswith("Failed: ")
    assert "A cup" in (tmp_path / "out/report.html").read_text()

    assert sightcheck("filter", data, "-o", "out", "--threshold", 0.3, answer=never)[0] == 1
    assert ids() == [[150, 240], [], [10], [250]]
    # The report decodes media, so a rerun that changes nothing leaves it alone.
    monkeypatch.setattr("sightcheck.report.write_report", never)
    assert sightcheck("filter", data, "-o", "out", "--threshold", 0.3, answer=never)[0] == 1
    assert (tmp_path / "out/report.html").exists()


def test_a_preference_row_follows_its_better_candidate(sightcheck, tmp_path):
    data = make_dataset(tmp_path, [10, 150, 240])
    pairs = [(10, 240), (150, 10), (10, 10), (240, 0)]
    rows = [
        {"id": n, "instruction": "A cup", "candidate_a": f"media/{a}.png", "candidate_b": f"media/{b}.png"}
        for n, (a, b) in enumerate(pairs)
    ]
    sightcheck("filter", write_rows(data, rows), "-o", "out")
    assert ids() == [[0], [1], [2], [3]]


def test_target_precision_picks_a_threshold_that_can_be_used_again(sightcheck, tmp_path):
    data = make_dataset(tmp_path, range(100, 250, 2), lambda n: {"usable": n > 200 if n != 248 else None})
    status, _, messages = sightcheck("filter", data, "-o", "out", "--target-precision", 0.7)
    assert status == 0 and "The labels support precision 0.7 with 95% confidence" in messages
    kept = ids()[0]
    assert 190 < kept[0] <= 202 and kept[-1] == 248

    threshold = re.search(r"Threshold (\S+) keeps", messages)[1]
    sightcheck("filter", data, "-o", "out", "--threshold", threshold, answer=never)
    assert ids()[0] == kept

    _, _, messages = sightcheck("filter", data, "-o", "out", "--target-precision", 0.99, answer=never)
    assert "Too few labels to promise precision 0.99" in messages
    assert ids()[0][0] == 202


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target-precision", 0.9], "needs labels"),
        (["--target-precision", 90], "between 0 and 1"),
        (["--target-precision", 0.9, "--threshold", 0.5], "not both"),
        (["--threshold", 7], "keep"),
        (["--weight", "Quality"], 'has no "="'),
        (["--weight", "Quality=much"], "takes a number"),
        (["--weight", "Qualty=2"], "no category 'Qualty'"),
        (["--column", "source=before"], "no column 'before'"),
        (["--ray", "local"], "--ray"),
    ],
)
def test_wrong_usage_stops_before_anything_is_written(sightcheck, tmp_path, arguments, message):
    status, _, messages = sightcheck(
        "filter", make_dataset(tmp_path, [1]), "-o", "out", *arguments, answer=never
    )
    assert status == 2 and message in messages
    assert not (tmp_path / "out").exists()


def test_someone_elses_report_is_left_alone(sightcheck, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert sightcheck("filter", make_dataset(tmp_path, [1]), "-o", ".", answer=never)[0] == 2
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_report_written_into_the_folder_is_replaced(sightcheck, tmp_path):
    data = make_dataset(tmp_path, [10, 150], lambda level: {"instruction": f"Cup {level}"})
    (tmp_path / "media/10.png").unlink()
    sightcheck("filter", data, "-o", "out")
    assert "Cup 10" in (tmp_path / "out/report.html").read_text()  # An error row shows its instruction.
    assert sightcheck("report", "out", "-o", "out/report.html", "--samples", 0)[0] == 0
    assert sightcheck("filter", data, "-o", "out", "--threshold", 0.3)[0] == 1
    assert "Cup 150" in (tmp_path / "out/report.html").read_text()


def test_embedded_media_on_a_server_that_fails_and_recovers(sightcheck, tmp_path):
    make_dataset(tmp_path, [240])
    write_clip(tmp_path / "clip.mp4", moving_square(10))
    media = [
        {"bytes": (tmp_path / name).read_bytes(), "path": name} for name in ("media/240.png", "clip.mp4")
    ]
    pq.write_table(
        pa.table({"id": [1, 2], "prompt": ["A cup", "A ball"], "candidate": media}), "data.parquet"
    )
    refusing = ["ball"]

    def script(call):
        return Response("refused", 400) if any(word in call.text for word in refusing) else 0.99

    with ScriptedServer(script) as server:
        options = ["--base-url", server.url, "--setting", "single", "--column", "instruction=prompt"]
        assert sightcheck("filter", "data.parquet", "-o", "out", *options)[0] == 1
        assert ids() == [[1], [], [], [2]]
        refusing.clear()
        status, _, messages = sightcheck("filter", "data.parquet", "-o", "out", *options)
        assert status == 0 and "1 scored, 1 reused" in messages and "prompt tokens" in messages
        assert ids() == [[1, 2], [], [], []]
        status, _, messages = sightcheck("score", "out/kept.jsonl", "-o", "again.jsonl", *options)
        assert status == 0 and "0 scored, 2 reused" in messages
