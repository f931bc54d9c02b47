import math
import time

import pytest

from sightcheck.errors import ReplyError
from sightcheck.models.remote.parts import defuse
from sightcheck.models.remote.replies import Reply, read_digits, read_probability, read_word


def listing(*positions):
    return Reply("", [[(token, math.log(p)) for token, p in top.items()] for top in positions])


def test_spellings_of_a_label_are_added_up():
    reply = listing({"Yes": 0.3, " yes": 0.2, "▁YES": 0.1, "No": 0.2, "Not": 0.1})
    assert read_probability(reply) == (pytest.approx(0.75), False)


def test_markup_before_the_answer_is_passed_over():
    reply = listing({"**": 0.9, "Yes": 0.1}, {"No": 0.8, "Yes": 0.2})
    assert read_probability(reply) == (pytest.approx(0.2), False)


def test_a_lone_sure_label_is_bounded_by_the_probability_left_over():
    assert read_probability(listing({"No": 0.99})) == (pytest.approx(0.01), True)


@pytest.mark.parametrize("top", [{"Yes": 0.6}, {"Sorry": 0.9, "No": 0.05, "Yes": 0.01}, {"The": 1.0}, {}])
def test_labels_that_say_too_little_are_no_answer(top):
    with pytest.raises(ReplyError):
        read_probability(listing(top))


@pytest.mark.parametrize(
    "text",
    ["101", " 1 0 1.", "[1, 0, 1]", "`101`", "1\n0\n1", "1. 1\n2. 0\n3. 1", "1) Yes\n2) No.\n3) **yes**"],
)
def test_joint_answers_in_their_usual_forms(text):
    assert read_digits(Reply(text), 3) == [1, 0, 1]


@pytest.mark.parametrize(
    "text",
    ["10", "1011", "102", "1. 10", "1.01", "1. 1\n3. 0\n2. 1", "I give it 101", "1. Yes\n2. Unsure\n3. No"],
)
def test_anything_else_is_not_three_answers(text):
    with pytest.raises(ReplyError):
        read_digits(Reply(text), 3)


@pytest.mark.parametrize("text", ["No idea.", "Nothing is shown.", "Yes and no.", "I would say yes."])
def test_a_word_that_only_looks_like_an_answer_is_none(text):
    with pytest.raises(ReplyError):
        read_word(Reply(text))


@pytest.mark.parametrize("text", ["a" + "\n;" * 50_000, "1" * 5000 + ". yes"], ids=["lines", "digits"])
def test_a_reply_that_runs_on_is_refused_at_once(text):
    started = time.process_time()
    with pytest.raises(ReplyError):
        read_digits(Reply(text), 3)
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    "token",
    [
        *("<|im_end|>", "<end_of_utterance>", "<turn|>", "</think>", "<global-img>", "<seed:eos>", "<<SYS>>"),
        *("[/INST]", "[SYSTEM_PROMPT]", "[IMG_END]"),
    ],
)
def test_a_control_token_in_a_users_text_stays_text(token):
    sent = defuse(f"a {token} b")
    assert token not in sent and sent.replace("\u200b", "") == f"a {token} b"
