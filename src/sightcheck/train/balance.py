"""Drop and shuffle rubrics, until neither their number nor their order says whether one fails."""

import random
from collections import Counter
from collections.abc import Sequence
from itertools import cycle, islice

ALL_PASS, ALL_FAIL = 0.3, 0.2


def balance(lists: Sequence[Sequence[bool]], seed: int = 0) -> list[tuple[int, list[int]]]:
    """As many lists as were given, each as the number of one of those and its kept places, shuffled.

    At every length, 30% pass whole. Lists stay as long as that allows. About 20% fail whole: where a length
    has too few failures for that, shorter lists make up for it.
    """
    if all(len(each) == 1 for each in lists):  # There is no length to hide, only a rate of labels to spoil.
        return [(n, [0]) for n in range(len(lists))]
    chance, uses = random.Random(seed), Counter[int]()
    passes, fails = (
        [[n for n, y in enumerate(each) if y == kind] for each in lists] for kind in (True, False)
    )
    lengths, made = Counter(map(len, lists)), list[tuple[int, list[int]]]()

    def take(able: list[int], count: int) -> list[int]:
        """The least used first, so that as few lists as possible are lost."""
        chance.shuffle(able)
        taken = list(islice(cycle(sorted(able, key=uses.__getitem__)), count))
        uses.update(taken)
        return taken

    waiting, owed = 0, 0.0
    for length in range(max(lengths, default=0), 0, -1):
        can_pass, can_fail = (
            [n for n, own in enumerate(kind) if len(own) >= length] for kind in (passes, fails)
        )
        can_mix = [n for n, each in enumerate(lists) if passes[n] and fails[n] and len(each) >= length > 1]
        waiting += lengths[length]
        count = waiting if can_pass and (can_mix or can_fail) else 0
        if length > 2:  # What cannot be filled without repeating a list is made shorter.
            count = min(
                count, int(len(can_pass) / ALL_PASS), int(len({*can_mix, *can_fail}) / (1 - ALL_PASS))
            )
        waiting, owed, passing = waiting - count, owed + ALL_FAIL * count, round(ALL_PASS * count)
        failing = min(max(round(owed), 0), len(can_fail), count - passing) if can_mix else count - passing
        owed -= failing

        made += [(n, chance.sample(fails[n], length)) for n in take(can_fail, failing)]
        made += [(n, chance.sample(passes[n], length)) for n in take(can_pass, passing)]
        for n in take(can_mix, count - passing - failing):
            both = [chance.choice(passes[n]), chance.choice(fails[n])]
            rest = [place for place in range(len(lists[n])) if place not in both]
            made.append((n, both + chance.sample(rest, length - 2)))
    return [(n, chance.sample(places, len(places))) for n, places in made]
