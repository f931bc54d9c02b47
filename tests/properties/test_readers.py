import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets_for_runs import grey, make_judge, read_rows, score, write_rows
from hypothesis import given, settings
from hypothesis import strategies as st

from sightcheck.responses import action_text
from sightcheck.rubrics import Entry, Library
from sightcheck.runs import Dataset

AWKWARD = st.text("a,;|\t\"'\\\r\n é字😀\x85\u2028\ufeff[{#:-", max_size=8)
TEXT = AWKWARD.map("x{}x".format)
PATH = st.sampled_from(["a.png", "in/b c.png", "é,1.png"])
SERIES = st.lists(st.floats(0, 40), min_size=2, max_size=3)
RUBRIC = st.fixed_dictionaries({"question": TEXT}, optional={"label": st.booleans()})
LABELS = {
    "source": st.lists(PATH, min_size=1, max_size=2),
    "rubrics": st.lists(RUBRIC, min_size=1, max_size=2),
    "rating": st.floats(-1e6, 1e6),
    "ratings": st.dictionaries(st.sampled_from("ab"), st.floats(0, 1), min_size=1),
    "usable": st.booleans(),
    "note": TEXT,
    "group": st.integers(0, 9),
}
ACTION = st.dictionaries(st.sampled_from(["speeds", "headings"]), SERIES, min_size=1)
JUDGED = st.one_of(
    st.fixed_dictionaries({"candidate": PATH}),
    st.fixed_dictionaries({"candidate_a": PATH, "candidate_b": PATH, "preference": st.sampled_from("ab")}),
    st.fixed_dictionaries({"response": TEXT}, optional={"action": ACTION}),
)
ROW = st.builds(dict.__or__, st.fixed_dictionaries({"instruction": TEXT}, optional=LABELS), JUDGED)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    grey((folder := tmp_path_factory.mktemp("data")) / "a.png", 200)
    return folder


def meaning(path):
    def of(row):
        samples = [
            (s.instruction, s.sources, s.candidate, s.rubrics, s.response, action_text(s.action))
            for s in row.samples()
        ]
        return row.id, samples, row.rating, row.ratings, row.usable, row.note, row.group, row.preference

    return list(map(of, Dataset(path)))


@given(st.lists(ROW, min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_json_lines_csv_and_parquet_give_the_same_rows(folder, rows, delimiter):
    columns = list(dict.fromkeys(name for row in rows for name in row))
    with (folder / "data.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, delimiter=delimiter)
        writer.writeheader()
        writer.writerows({k: v if isinstance(v, str) else json.dumps(v) for k, v in r.items()} for r in rows)
    pq.write_table(pa.table({name: [row.get(name) for row in rows] for name in columns}), folder / "data.pq")

    expected = meaning(write_rows(folder / "data.jsonl", rows))
    assert [samples[0][0] for _, samples, *_ in expected] == [row["instruction"] for row in rows]
    assert meaning(folder / "data.csv") == meaning(folder / "data.pq") == expected


GOOD = {"instruction": "A cup", "candidate": "a.png"}
ODD = st.sampled_from([None, 0, "", "\0", "\ud800", [], [None], {"path": 5}, float("nan")])
FAULTY = st.dictionaries(st.sampled_from([*GOOD, "source", "mask", "task", "rubrics", "candidate_a"]), ODD)
LINE = (ROW | FAULTY.map(GOOD.__or__)).map(json.dumps) | st.sampled_from(["{", "[1]", "null", "a,b"])


@settings(max_examples=40)
@given(st.lists(LINE, max_size=6))
def test_every_row_gets_one_result_in_order_and_no_failure_a_score(folder, tmp_path_factory, lines):
    lines = [json.dumps(GOOD), *lines]
    numbered = [line.replace('{"', f'{{"line": {n}, "', 1) for n, line in enumerate(lines, 1)]
    (folder / "data.jsonl").write_text("\n".join(numbered))
    score(folder / "data.jsonl", output := tmp_path_factory.mktemp("out") / "results.jsonl", make_judge())

    assert [row["line"] for row in read_rows(output)] == list(range(1, len(lines) + 1))
    results = list(Dataset(output))
    assert results[0].verdicts[0].status == "ok"
    for row in results:
        assert len(row.verdicts) == 1 + row.is_pair
        assert all((verdict.score is None) == (verdict.status == "error") for verdict in row.verdicts)


@given(TEXT, AWKWARD, AWKWARD)
def test_a_library_reads_back_as_it_was_written(folder, description, steps, body):
    entry = Entry(kind="tool", description=description, system_prompt=steps, body=body)
    (library := Library(entries={"tool": entry})).write(folder / "library")
    assert Library.read(folder / "library") == library
