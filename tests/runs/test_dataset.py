import base64
import datetime
import decimal
import json
import math

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets_for_runs import score, write_rows

from sightcheck.errors import SampleError, UsageError
from sightcheck.runs import Dataset
from sightcheck.types import Rubric, Verdict

OK = Verdict(status="ok", score=0.5, decision="review")
ROW = {"instruction": "A cup", "candidate": "a.png"}
CSV = 'id,instruction,candidate,rating\na,"A café, at night",in/a.png,0.75\nb,A cup,in/b.png,0.5\n'
SEMICOLONS = "id;instruction;candidate;rating\na;A café, at night;in/a.png;0,75\nb;A cup;in/b.png;0,5\n"


def opened(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Dataset(tmp_path / name, **options)


def only_row(tmp_path, fields, **options):
    (row,) = Dataset(write_rows(tmp_path / "data.jsonl", [fields]), **options)
    return row


def failure(row):
    with pytest.raises(SampleError) as caught:
        row.samples()
    return str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        "sep=;\n" + SEMICOLONS,
        "Edits, second batch\n\n" + CSV,
        CSV.replace("id,instruction,candidate", "ID, Instruction ,CANDIDATE"),
        CSV.replace("\n", "\n\n,,,\n"),
        CSV.replace("\n", ",,\n"),
        CSV.replace("in/", "in\\"),
        CSV.replace("\nb,", "\nid,instruction,candidate,rating\nb,"),
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    rows = opened(tmp_path, "data.csv", text)
    assert [(r.id, r.samples()[0].instruction, r.samples()[0].candidate, r.rating) for r in rows] == [
        ("a", "A café, at night", tmp_path / "in/a.png", 0.75),
        ("b", "A cup", tmp_path / "in/b.png", 0.5),
    ]


def test_a_bad_json_line_is_one_error_row_that_keeps_its_text(tmp_path):
    good = json.dumps(ROW).encode()
    lines = [b"\xef\xbb\xbf" + good, b"", b'{"instruction": ', b"[1]", b'{"instruction": "caf\xe9"}', good]
    rows = list(opened(tmp_path, "data.jsonl", b"\r\n".join(lines)))
    assert [(row.id, row.line) for row in rows] == [("1", 1), ("2", 3), ("3", 4), ("4", 5), ("5", 6)]
    assert failure(rows[1]).startswith("line 3: not valid JSON")
    assert failure(rows[2]) == "line 4: not a JSON object"
    assert failure(rows[3]).startswith("line 5: not UTF-8")
    assert rows[1].fields == {"line": 3, "text": '{"instruction": '}
    assert rows[0].samples() == rows[4].samples()


def test_a_bad_csv_line_does_not_swallow_its_neighbours(tmp_path):
    text = 'instruction,candidate\n"two\nlines",a.png\n"unclosed,b.png\nfine,c.png\na, b,d.png\nend,e.png\n'
    rows = list(opened(tmp_path, "data.csv", text))
    assert [(row.line, row.get("instruction")) for row in rows] == [
        (2, "two\nlines"),
        (4, None),
        (5, "fine"),
        (6, None),
        (7, "end"),
    ]
    assert "check its quotes" in failure(rows[1])
    assert "3 cells under 2 columns" in failure(rows[3])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.csv", "prompt,image\nA cup,a.png\n", "no column 'instruction' or 'candidate'. It has 'prompt', "),
        ("d.csv", "instruction,candidate_a\nA cup,a.png\n", "no column 'candidate_b'"),
        ("d.csv", CSV + "a,Again,c.png,1\n", "duplicate id, 'a', on lines 2 and 4"),
        ("d.csv", "instruction,candidate,candidate\nx,y,z\n", "two columns named 'candidate'"),
        ("d.csv", CSV.encode("utf-16"), "not UTF-8"),
        ("d.csv", "instruction,candidate\n", "no rows"),
        ("d.txt", CSV, "unless its name ends in .csv"),
        ("d.json", json.dumps([ROW], indent=1), "one object per line"),
        ("d.parquet", CSV, "cannot be read as Parquet"),
        ("d.jsonl", json.dumps(ROW | {"verdict": OK.model_dump() | {"format": 2}}), "format 2"),
    ],
)
def test_an_unusable_file_is_refused_on_opening(tmp_path, name, content, message):
    with pytest.raises(UsageError, match=message):
        opened(tmp_path, name, content)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"instruction": None}, "no instruction"),
        ({"candidate": "", "response": ""}, "no candidate"),
        ({"candidate": ["a.png", "b.png"]}, "lists 2 files"),
        ({"source": 7}, "source should be a path"),
        ({"task": "inpainting"}, "--column task= ignores it"),
        ({"rubrics": [{"questoin": "Red?"}]}, "rubric question: Field required"),
    ],
)
def test_a_bad_row_names_its_fault(tmp_path, change, message):
    assert message in failure(only_row(tmp_path, ROW | change))


def test_columns_can_be_mapped_and_ignored(tmp_path):
    fields = {"Prompt": "A cup", "source": "a.png", "task": "inpainting"}
    row = only_row(tmp_path, fields, columns={"instruction": "prompt", "candidate": "source", "task": ""})
    (sample,) = row.samples()
    assert (sample.instruction, sample.candidate.name, sample.sources) == ("A cup", "a.png", [])
    with pytest.raises(UsageError, match="no column 'before'"):
        only_row(tmp_path, ROW, columns={"source": "before"})
    with pytest.raises(UsageError, match="Cannot map 'prompt'"):
        only_row(tmp_path, ROW, columns={"prompt": "instruction"})


def test_rows_without_a_candidate_can_be_asked_for(tmp_path):
    (sample,) = only_row(tmp_path, {"instruction": "A cup"}, need_candidate=False).samples()
    assert sample.candidate is None


def test_labels_and_lists_in_csv_cells(tmp_path):
    header = "instruction,candidate,source,rating,ratings,usable,note,group,rubrics\n"
    cells = '"[""a.png"", ""b.png""]",n/a,"{""look"": 1}",FALSE,blurry,7,'
    cells += '"[{""question"": ""Red?"", ""label"": true}]"'
    (row,) = opened(tmp_path, "data.csv", f"{header}A cup,[1] c.png,{cells}\n")
    assert (row.rating, row.ratings, row.usable, row.note, row.group) == (
        None,
        {"look": 1},
        False,
        "blurry",
        "7",
    )
    assert row.rubrics == [Rubric(question="Red?", label=True)]
    moved = json.loads(row.result([OK], tmp_path / "out"))
    assert (moved["source"], moved["candidate"]) == ('["../a.png", "../b.png"]', "../[1] c.png")


@pytest.mark.parametrize(
    ("name", "value"), [("rating", "1,234"), ("rating", "good"), ("usable", "maybe"), ("preference", "c")]
)
def test_a_label_is_never_guessed(tmp_path, name, value):
    with pytest.raises(UsageError, match=f"line 1: {name} is '{value}'"):
        getattr(only_row(tmp_path, ROW | {name: value}), name)


GENAI_BENCH = "instruct_prompt source_image left_output_image right_output_image"
EDITREWARD_BENCH = "instruction source_image candidate_1 candidate_2"


@pytest.mark.parametrize(
    ("columns", "labels", "preference"),
    [
        ("instruction source candidate_a candidate_b", {"preference": "B"}, "b"),
        ("instruction source_image left_image right_image", {"vote_type": "leftvote"}, "a"),
        (GENAI_BENCH, {"vote_type": "bothbad_vote"}, "tie"),
        (EDITREWARD_BENCH, {"ranking": "B>A"}, "b"),
        (EDITREWARD_BENCH, {"ranking": "B>A=C", "comparison_type": "AvsC"}, "tie"),
        (EDITREWARD_BENCH, {"ranking": "B>A>C", "comparison_type": "BvsC"}, "a"),
    ],
)
def test_preference_rows(tmp_path, columns, labels, preference):
    row = only_row(tmp_path, dict(zip(columns.split(), ["Edit", "s", "a", "b"], strict=True)) | labels)
    assert [(s.sources[0].name, s.candidate.name) for s in row.samples()] == [("s", "a"), ("s", "b")]
    assert row.preference == preference


def test_parquet_values_pass_through(tmp_path):
    table = {
        "instruction": ["A cup"],
        "candidate": [{"bytes": b"\x89PNG", "path": "a.png"}],
        "source": [{"bytes": None, "path": "s.png"}],
        "day": [datetime.date(2024, 2, 1)],
        "price": [decimal.Decimal("12345678901234567890.10")],
        "loss": [math.nan],
        "times": pa.array([[1_000_000_001]], pa.list_(pa.timestamp("ns"))),
    }
    pq.write_table(pa.table(table), tmp_path / "data.parquet")
    (row,) = Dataset(tmp_path / "data.parquet")
    assert (row.samples()[0].candidate, row.samples()[0].sources) == (b"\x89PNG", [tmp_path / "s.png"])
    result = json.loads(row.result([OK], tmp_path / "out"))
    assert base64.b64decode(result["candidate"]["bytes"].split(",")[1]) == b"\x89PNG"
    assert (result["candidate"]["path"], result["source"]["path"]) == ("a.png", "../s.png")
    assert (result["day"], result["price"]) == ("2024-02-01", "12345678901234567890.10")
    assert result["times"] == ["1970-01-01 00:00:01.000000001"]
    assert result["loss"] is None


def test_a_blank_among_named_ratings_is_no_label(tmp_path):
    row = only_row(tmp_path, ROW | {"ratings": {"a": 0, "b": math.nan, "c": "n/a", "d": None, "e": ""}})
    assert row.ratings == {"a": 0}


def test_a_dataset_that_grows_while_it_is_read_is_refused(tmp_path):
    path, line = tmp_path / "data.jsonl", json.dumps(ROW) + "\n"
    path.write_text(line * 10)
    with path.open("a", buffering=1) as file, pytest.raises(UsageError, match="changed while"):
        for row in Dataset(path):
            assert row.number < 5000
            file.write(line)


def test_a_result_is_a_dataset(tmp_path):
    first = only_row(tmp_path, ROW | {"verdict": "looks fine"})
    assert first.verdicts == []
    second = only_row(tmp_path, json.loads(first.result([OK], tmp_path)))
    assert second.verdicts == [OK]
    failed = Verdict(status="error", error="no")
    expected = ROW | {"input_verdict": "looks fine", "verdict": failed.model_dump(mode="json")}
    assert json.loads(second.result([failed], tmp_path)) == expected


def test_paths_resolve_from_an_output_folder_behind_a_link(tmp_path):
    (tmp_path / "a.png").touch()
    (tmp_path / "deep/down").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "deep/down")
    moved = only_row(tmp_path, ROW).moved_to(tmp_path / "link")
    assert (tmp_path / "link" / moved["candidate"]).samefile(tmp_path / "a.png")


def test_a_file_that_changes_underway_stops_the_reader(tmp_path):
    dataset = Dataset(write_rows(tmp_path / "data.jsonl", [ROW]))
    write_rows(dataset.path, [ROW, ROW])
    with pytest.raises(UsageError, match="changed while"):
        list(dataset)


@pytest.mark.parametrize("depth", [101, 600, 5000])
def test_a_row_nested_too_deep_to_write_back_is_one_error_row(tmp_path, depth):
    deep = json.dumps(ROW | {"source": 0}).replace("0", "[" * depth + "]" * depth)
    _, row = opened(tmp_path, "data.jsonl", f"{json.dumps(ROW)}\n{deep}\n")
    assert "nested" in failure(row)
    assert json.loads(row.result([OK], tmp_path / "out"))["text"] == deep


def test_quotes_that_never_close_do_not_have_the_file_read_once_a_line(tmp_path):
    with pytest.raises(UsageError, match="one of many that leave a quote open"):
        opened(tmp_path, "data.csv", "instruction,candidate\n" + 'a nail of 5",a.png,"long\n' * 20_000)


def test_a_cell_past_the_limit_is_one_error_row(tmp_path, monkeypatch):
    monkeypatch.setattr("sightcheck.runs.formats.LONGEST_HEADER", 50)
    monkeypatch.setattr("sightcheck.runs.formats.LONGEST_CELL", 100)
    long, short = opened(tmp_path, "data.csv", f"instruction,candidate\nA cup,{'a' * 101}\nA cup,a.png\n")
    assert "larger than field limit" in failure(long) and short.samples()


@pytest.mark.parametrize(("name", "limit"), [("d.jsonl", "LINE"), ("d.csv", "LINE"), ("d.csv", "HEADER")])
def test_a_line_past_the_limit_is_refused(tmp_path, monkeypatch, name, limit):
    monkeypatch.setattr(f"sightcheck.runs.formats.LONGEST_{limit}", 20)
    with pytest.raises(UsageError, match="has over 20 characters"):
        opened(tmp_path, name, CSV)


def test_parquet_text_that_is_not_utf8_is_refused(tmp_path):
    broken = pa.array([b"caf\xe9"]).view(pa.string())
    pq.write_table(pa.table({"instruction": broken, "candidate": ["a.png"]}), tmp_path / "broken.parquet")
    with pytest.raises(UsageError, match="cannot be read as Parquet"):
        Dataset(tmp_path / "broken.parquet")


@pytest.mark.parametrize(
    ("change", "message"),
    [({"response": [b"I stop."]}, "must be text, not bytes"), ({"source": [["a.png"] * 33]}, "limit is 32")],
)
def test_a_sample_is_checked_before_its_files_are_hashed(tmp_path, change, message):
    columns = {"instruction": ["Go"], "source": ["missing.png"], "response": ["I stop."]} | change
    pq.write_table(pa.table(columns), tmp_path / "data.parquet")
    assert message in score(tmp_path / "data.parquet", tmp_path / "results.jsonl").first_failure
