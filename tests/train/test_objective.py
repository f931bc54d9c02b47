import math

import numpy as np
import pytest
import torch

from sightcheck.train import Training
from sightcheck.train.balance import balance
from sightcheck.train.objective import (
    END,
    NO,
    NOTHING,
    OTHER,
    YES,
    Group,
    advantages,
    brier,
    clipped,
    grpo_loss,
    rescued_advantages,
    rewards,
    shaped,
)
from sightcheck.train.policy import roll_out

T = torch.tensor
ROOT_8 = math.sqrt(8)
PLAIN = Training(method="grpo", rescue=False, brier=0)


def near(found, expected):
    torch.testing.assert_close(found, T(expected, dtype=found.dtype))


def one_rubric(log_odds, said, old=None):
    """An isolated rubric whose right answer is yes."""
    table = torch.stack([log_odds, torch.zeros(())]).log_softmax(0)
    said = T(said)[:, None]
    return Group(said, table[said], table[said].detach() if old is None else old, T([YES]), table[None])


def test_reward():
    near(rewards(T([[YES, NO]]), T([YES, YES]), T([[0.8, 0.5]])), [[0.82, -0.35]])


def test_a_wrong_length_voids_a_reply_and_an_illegal_token_is_penalised():
    said = {
        (YES, YES, END): [0.55, -0.35, 0.55],
        (YES, END, NOTHING): [-1, -1, -1],
        (YES, NO, NO): [-1, -1, -1],
        (YES, NO, OTHER): [-1, -1, -1],
        (YES, OTHER, NOTHING): [0.55, -1, -1],
    }
    near(rewards(T(list(said)), T([YES, NO, END]), torch.full((5, 3), 0.5)), list(said.values()))


def test_advantages_are_per_rubric():
    found = advantages(T([[1, 1, 0.3], [0, 1, 0.3], [0, 0, 0.3], [0, 0, 0.3]]))
    third = -1 / math.sqrt(3)
    near(found, [[math.sqrt(3), 1, 0], [third, 1, 0], [third, -1, 0], [third, -1, 0]])


@pytest.mark.parametrize("wrong", [0.0, -0.71, -1.0])
def test_rescue_gives_the_published_advantages(wrong):
    rollouts, gold = rescued_advantages(torch.full((8, 2), wrong), T([True, False]))
    near(rollouts, [[-1 / ROOT_8, 0]] * 8)
    near(gold, [ROOT_8, 0])


def test_clipping_is_asymmetric():
    ratio = T([1.5, 1.25, 0.5, 1.5, 0.5], requires_grad=True)
    loss = clipped(ratio, T([2.0, 2, 2, -2, -2]), PLAIN)
    near(loss, [-2.56, -2.5, -1, 3, 1.6])
    near(torch.autograd.grad(loss.sum(), ratio)[0], [0, -2, -2, 2, 0])
    near(clipped(T(1.5), T(2.0), Training(clip_high=0.2)), -2.4)


def test_gold_and_brier_terms():
    near(shaped(T(0.1), T(ROOT_8)), -ROOT_8 / 2)
    after_gold = T([[0.4, 0.1, 0.5], [0.3, 0.3, 0.4], [0.9, 0.05, 0.05]]).log()
    near(brier(after_gold, T([YES, NO, END])), (0.2**2 + 0.5**2) / 2)


def test_the_whole_loss():
    # p = 0.1. Eight rollouts give 8 / sqrt(8), gold gives -sqrt(8) / 2, and Brier is 0.9 ** 2.
    loss, figures = grpo_loss(one_rubric(T(-math.log(9)), [NO] * 8), Training(brier=0.5))
    near(loss, (ROOT_8 - ROOT_8 / 2) / 9 + 0.5 * 0.81)
    assert figures == pytest.approx({"reward": -0.71, "right": 0, "well_formed": 1, "rescued": 1})


def test_switches_change_the_advantages():
    def gradient(**switches):
        log_p = T([[0.9, 0.6], [0.9, 0.4], [0.5, 0.6]]).log().requires_grad_()
        said, gold = T([[YES, YES], [YES, NO], [YES, YES]]), T([YES, YES])
        group = Group(said, log_p, log_p.detach(), gold, torch.zeros(2, 2))
        return -6 * torch.autograd.grad(grpo_loss(group, PLAIN.model_copy(update=switches))[0], log_p)[0]

    low, high = -math.sqrt(2), math.sqrt(0.5)
    near(gradient(), [[high, high], [high, low], [low, high]])
    near(gradient(confidence_reward=False), [[0, high], [0, low], [0, high]])
    near(gradient(confidence_reward=False, per_rubric=False), [[high, high], [low, low], [high, high]])


@pytest.mark.parametrize("rescue", [False, True])
def test_a_rubric_that_every_rollout_gets_wrong_is_learnt_only_with_rescue(rescue):
    log_odds, random = T(-12.0, requires_grad=True), np.random.default_rng(0)
    optimizer = torch.optim.Adam([log_odds], lr=0.3)
    for _ in range(60):
        log_p = torch.stack([log_odds.detach(), T(0.0)]).log_softmax(0)[None]
        said = roll_out(lambda _, log_p=log_p: log_p, torch.from_numpy(random.random((8, 1))))
        optimizer.zero_grad()
        group = one_rubric(log_odds, said[:, 0].tolist())
        grpo_loss(group, PLAIN.model_copy(update={"rescue": rescue}))[0].backward()
        optimizer.step()
    assert log_odds.sigmoid() > 0.9 if rescue else log_odds == -12


def test_rollouts_follow_the_policy_and_stop():
    policy = T([[0.5, 0.3, 0.15, 0.05]]).log()
    said = roll_out(lambda _: policy, torch.from_numpy(np.random.default_rng(0).random((20_000, 2))))
    assert (said[:, 0].bincount() / len(said)).tolist() == pytest.approx([0.5, 0.3, 0.15, 0.05], abs=0.01)
    assert torch.equal(said[:, 1] == NOTHING, said[:, 0] >= END)


@pytest.mark.parametrize(("lengths", "met"), [((2, 6), 0.5), ((4, 15), 0.75), ((1, 15), 0.85)])
def test_after_balancing_length_does_not_predict_failure(lengths, met):
    random = np.random.default_rng(0)
    lists = [list(random.random(random.integers(*lengths)) < met) for _ in range(1000)]
    made = [[lists[n][place] for place in kept] for n, kept in balance(lists)]

    def correlation(lists):
        return np.corrcoef([len(each) for each in lists], [not all(each) for each in lists])[0, 1]

    assert correlation(lists) > 0.2 and abs(correlation(made)) < 0.05
    assert len(made) == 1000 and max(map(len, made)) >= 0.7 * lengths[1]
    assert np.mean([all(each) for each in made]) == pytest.approx(0.3, abs=0.02)
    assert np.mean([not any(each) for each in made]) == pytest.approx(0.2, abs=0.05)


def test_balancing_leaves_single_rubrics_alone():
    assert balance([[True]] * 9 + [[False]]) == [(n, [0]) for n in range(10)]


def test_balancing_takes_any_lists_with_both_labels():
    for lists in ([[True], [False]], [[True, False]], [[True] * 3, [False]], [[False] * 4, [True, False]]):
        made = balance(lists)
        assert len(made) == len(lists) and all(kept and len(set(kept)) == len(kept) for _, kept in made)
