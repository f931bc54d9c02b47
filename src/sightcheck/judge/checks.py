"""Checks: a rubric about a response, broken into what rules or a small model can settle."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from sightcheck.errors import SampleError
from sightcheck.experts import key_frames
from sightcheck.judge.case import Bundle, Case
from sightcheck.judge.folder import Check, JudgeFolder, Lookout
from sightcheck.judge.probes import Look
from sightcheck.judge.reading import Reading
from sightcheck.judge.views import quote
from sightcheck.media import Media
from sightcheck.responses import Claim, Move, Statement, moves_taken, read_response, side_of
from sightcheck.types import Evidence

MOST_CLAIMS = 64
"""More fail the rubric, since a false one could hide among those left unchecked."""
YES, LIKELY, UNKNOWN, UNLIKELY, NO = 0.95, 0.8, 0.5, 0.25, 0.05
CLAIM = "Do the frames bear out this statement: {}?"
SIMPLE_CLAIM = "Is this true of the image: {}?"
UNPROMPTED_DOUBT = 2.5
"""In log-odds. A small model leans to yes, so a hazard that the response never named must be plain to it."""

Findings = Iterator[Reading | Evidence]


def findings(folder: JudgeFolder, case: Case, bundle: Bundle) -> list[Reading | Evidence]:
    """Questions for the model, and what rules have found. A capable model needs only the claims."""
    names = [name for name in bundle.route.checks if case.views.one_picture or name == "claims"]
    checker = _Checker(folder, case, read_response(case.scene.response or ""))
    steps: list[Callable[[], Findings]] = [getattr(checker, name) for name in names]
    return [found for step in steps for found in step()]


@dataclass(frozen=True)
class _Checker:
    """Has a method for each `Check`."""

    folder: JudgeFolder
    case: Case
    statement: Statement

    def claims(self) -> Findings:
        claims = [claim for claim in self.statement.claims if claim.visible]
        if len(claims) > MOST_CLAIMS:
            yield _found("claims", NO, f"It makes {len(claims)} claims, and {MOST_CLAIMS} can be checked.")
        elif claims:
            yield from map(self._claim, claims)
        elif self.case.views.one_picture:
            yield _found("claims", NO, "It says nothing about the scene.")

    def decision(self) -> Findings:
        action = self.case.scene.action
        if not self.statement.moves:
            yield _found("decision", 0, "No action can be read in it.")
        elif action is not None and not moves_taken(action):
            raise SampleError(
                f"The action {action!r:.60} is not one that the grammar knows, and this model cannot compare "
                "it. Give it in words such as 'slow down' or 'turn left', as speeds, or use a capable model."
            )
        else:
            yield _found("decision", 1, f"It states: {', '.join(self.statement.moves)}.")

    def hazards(self) -> Findings:
        if not (moves := self.statement.moves):
            yield _found("hazards", NO, "No action can be read in it.")
        elif clash := self._clash():
            yield _found("hazards", NO, clash)
        elif "reverse" in moves:
            yield _found("hazards", UNKNOWN, "The frames do not show what is behind.")
        elif {"stop", "slow down"}.intersection(moves):
            yield _found("hazards", 1, "It slows or stops.")
        else:
            yield _found("hazards", 1, "No hazard was found in its way.")
            for each in self.folder.lookouts:
                if risky := next((move for move in moves if move in each.forbids), None):
                    note = f"It seems that {each.thing}, so it is not safe to {risky}."
                    yield self._absent("hazards", each, note)

    def omissions(self) -> Findings:
        if not self.statement.claims:
            yield _found("omissions", NO, "It names nothing.")
            return
        yield _found("omissions", 1, "Nothing was found that it leaves out.")
        said = " ".join(claim.text for claim in self.statement.claims if not claim.denied)
        for each in self.folder.lookouts:
            if each.words and not re.search(rf"\b(?:{'|'.join(map(re.escape, each.words))})(?:e?s)?\b", said):
                yield self._absent("omissions", each, f"It does not mention that {each.thing}.")

    def cause(self) -> Findings:
        claims, moves = self.statement.claims, self.statement.moves
        if not (claims and moves):
            yield _found("cause", NO, "It gives no reason for an action.")
        elif clash := self._clash():
            yield _found("cause", NO, clash)
        elif "stop" in moves and _sees_a_clear_way(claims):
            yield _found("cause", UNLIKELY, "It says that the way is clear, and yet would stop.")
        elif reason := next((claim for claim in claims if any(_supports(claim, m) for m in moves)), None):
            probability = YES if self.statement.is_argued else LIKELY
            yield _found("cause", probability, f'"{reason.text}" is a reason for the action.')
        else:
            yield _found("cause", UNLIKELY, "Nothing that it says of the scene calls for the action.")

    def progress(self) -> Findings:
        """By the response's own account of where the goal is, which `claims` holds to the frames."""
        claims, sides = self.statement.claims, set(map(side_of, self.statement.moves))
        goal = next((claim for claim in claims if claim.bearing == "goal"), None)
        blocked = {claim.side for claim in claims if claim.bearing == "blocked"}
        if goal is None:
            yield _found("progress", UNKNOWN, "It does not say where the goal is.")
        elif goal.side in sides - blocked:
            yield _found("progress", YES, f'It heads for the goal: "{goal.text}".')
        elif sides - blocked - {""} and (goal.side in blocked or "ahead" in sides):
            yield _found("progress", LIKELY if goal.side in blocked else UNKNOWN, "It takes an indirect way.")
        elif re.search(r"\b(?:reached|arrived|here)\b", goal.text) and "stop" in self.statement.moves:
            yield _found("progress", YES, "It stops at the goal.")
        else:
            yield _found("progress", NO, f'It does not head for the goal: "{goal.text}".')

    def _clash(self) -> str:
        for claim in self.statement.claims:
            for move in self.statement.moves:
                if _forbids(claim, move, self.statement.moves):
                    return f'It says "{claim.text}", and yet would {move}.'
        return ""

    def _claim(self, claim: Claim) -> Reading:
        notes = (f'The frames bear out "{claim.text}".', f'The frames do not bear out "{claim.text}".')
        if not self.case.views.one_picture:
            sides, looks = [(CLAIM.format(quote(claim.text)), 1)], [Look(self.case.views.everything)]
            return Reading("claims", "model", sides, looks, certain=True, notes=notes)
        # A small model answers a negation wrongly, so it is asked about what is denied.
        sides = [(SIMPLE_CLAIM.format(quote(claim.caption)), -1 if claim.denied else 1)]
        pick = min if claim.denied else max
        return Reading("claims", "model", sides, self._all_frames(), certain=True, notes=notes, pick=pick)

    def _absent(self, source: Check, lookout: Lookout, note: str) -> Reading:
        sides, now = [(SIMPLE_CLAIM.format(quote(lookout.thing)), -1)], _still(self.case.scene.candidate, -1)
        return Reading(source, "model", sides, [now], certain=True, notes=("", note), bias=UNPROMPTED_DOUBT)

    def _all_frames(self) -> list[Look]:
        """Each picture, and of a clip its last frame and the key frames before the last."""
        count = self.folder.key_frames
        return [
            _still(media, index)
            for media in self.case.scene.sources
            for index in (*key_frames(media, count)[:-1], -1)
        ]


def _still(media: Media, index: int) -> Look:
    return Look([media.still(index)], time=media.times[index] if media.is_clip else None)


def _found(source: Check, probability: float, note: str) -> Evidence:
    return Evidence(source=source, probability=probability, note=note)


def _forbids(claim: Claim, move: Move, moves: Sequence[Move]) -> bool:
    if claim.side != side_of(move):
        return False
    if claim.side == "ahead":  # To go on while stopping, or while steering round, is no collision course.
        if any(each in ("stop", "slow down") or side_of(each) in ("left", "right") for each in moves):
            return False
        return claim.bearing == "blocked" or (claim.bearing == "traffic" and move == "speed up")
    return claim.bearing == "blocked" or (claim.bearing == "traffic" and not move.startswith("turn"))


def _sees_a_clear_way(claims: Sequence[Claim]) -> bool:
    bearings = {claim.bearing for claim in claims if claim.side == "ahead" or claim.bearing == "goal"}
    return bearings - {""} == {"clear"}


def _supports(claim: Claim, move: Move) -> bool:
    side = side_of(move)
    if not side:
        return claim.bearing != "clear"
    if claim.side == side:
        return claim.bearing in ("clear", "goal") or (claim.bearing == "traffic" and move != "speed up")
    return side != "ahead" and claim.bearing != "goal" and (claim.bearing != "clear" or claim.side == "ahead")
