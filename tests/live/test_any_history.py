"""Any writes, trainings, rollbacks, restarts, purges and restores, against a plain model."""

import shutil
from datetime import UTC, datetime
from itertools import count, starmap
from typing import NamedTuple

import pandas as pd
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from nearkin import Recommender
from nearkin_common.cli import store as commands
from nearkin_common.registry import ModelFolder
from tests.live.helpers import ratings_of
from tests.training import train_recommender

USERS = st.sampled_from(["a", "007", "é'; --"])
ITEMS = st.sampled_from(["X", "Y", "%s"])
VALUES = st.integers(1, 5)
PAST = st.sampled_from([10**9, 11 * 10**8, 12 * 10**8])
NOW = 2 * 10**9  # to the plain model, the time of every change that names none
WEIGHTS = {"purchase": 1, "view": 0.25, "return": -1}
EVENTS = st.tuples(USERS, ITEMS, VALUES, PAST | st.none(), st.sampled_from([*WEIGHTS]))
KEEPER = [("keeper", "X", 1, 10**9), ("keeper", "Z", 5, 10**9)]  # so that no model is empty


class Row(NamedTuple):
    user: str
    item: str
    value: int | None  # None takes it back
    time: int
    event: str = ""  # its type, if it was recorded


def plain_ratings(file, live, forgotten, feedback):
    rows = [(row, False) for row in starmap(Row, file) if row.user not in forgotten]
    found, counted = {}, {}
    for row, is_live in sorted(rows + [(row, True) for row in live], key=lambda each: each[0].time):
        own = found.setdefault(row.user, {})
        before = own.pop(row.item, 0)
        seen = counted.setdefault((row.user, row.item), {})
        if feedback == "ratings" or (is_live and not row.event):
            seen.clear()
            before = 0
        amount = (row.value or 0) * WEIGHTS.get(row.event, 1)
        if row.event and row.time != NOW:
            if row.event == "purchase" and ("file", row.time) in seen:
                amount = 0
            before -= seen.get((row.event, row.time), 0)  # it takes the place of its like
        seen[row.event if is_live else "file", row.time] = amount
        own[row.item] = before + amount
    found = {user: {item: v for item, v in own.items() if v > 0} for user, own in found.items()}
    return {user: own for user, own in found.items() if own}


@pytest.mark.parametrize("feedback", ["ratings", "counts"])
def test_each_user_has_what_a_plain_model_says(feedback, tmp_path):
    names = count()

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.folder, self.client, self.saved = tmp_path / str(next(names)), None, None
            self.files, self.live, self.forgotten, self.hidden = {}, [], set(), set()
            self.train([("a", "X", 2, 11 * 10**8), ("007", "Y", 3, 11 * 10**8)], True)

        def teardown(self):
            self.client.close()

        @rule(user=USERS, item=ITEMS, value=VALUES, when=PAST | st.none())
        def rate(self, user, item, value, when):
            self.client.rate(user, item, value, at=when and datetime.fromtimestamp(when, UTC))
            self.live.append(Row(user, item, value, when or NOW))

        @rule(
            events=st.lists(EVENTS, max_size=6, unique_by=lambda e: (e[:2], e[3:])),
            times=st.integers(1, 2),
        )
        def record(self, events, times):
            if feedback == "ratings":
                events = [(*event[:4], "rating") for event in events]
            keys = "user", "item", "value", "time", "event"
            for _ in range(times):
                self.client.record([dict(zip(keys, event, strict=True)) for event in events])
                self.live += [
                    Row(user, item, value, when or NOW, name)
                    for user, item, value, when, name in events
                    if not (when and user in self.forgotten)
                ]

        @rule(user=USERS, item=ITEMS)
        def unrate(self, user, item):
            self.client.unrate(user, item)
            self.live.append(Row(user, item, None, NOW))

        @rule(user=USERS)
        def forget(self, user):
            assert self.client.forget(user).rating_count == len(self.expected().get(user, {}))
            self.live = [row for row in self.live if row.user != user]
            self.forgotten = self.forgotten | {user}

        @rule(item=ITEMS)
        def hide_or_show(self, item):
            (self.client.show if item in self.hidden else self.client.hide)(item)
            self.hidden = self.hidden ^ {item}

        @rule(rows=st.lists(st.tuples(USERS, ITEMS, VALUES, PAST), max_size=6), live=st.booleans())
        def train(self, rows, live):
            table = pd.DataFrame(KEEPER + rows, columns=["user", "item", "value", "time"])
            options = {"feedback": feedback, "method": "cosine", "live": live, "force": True}
            self.files = self.files | {
                train_recommender(table, self.folder, **options).name: KEEPER + rows
            }
            self.restart()

        @rule(back=st.integers(0, 4))
        def roll_back(self, back):
            folder = ModelFolder(self.folder)
            versions = folder.version_names()
            folder.roll_back(versions[back % len(versions)])
            self.restart()

        @rule()
        def restart(self):
            if self.client:
                self.client.close()
            self.client = Recommender.load(self.folder)

        @rule()
        def purge(self):
            commands.purge(self.folder)
            self.restart()

        @rule()
        def move(self):
            commands.move(self.folder, f"sqlite:///{tmp_path}/{next(names)}.db")
            self.restart()

        @rule()
        def back_up(self):
            commands.backup(self.folder, copy := tmp_path / str(next(names)))
            self.saved = copy, self.files, [*self.live], self.forgotten, self.hidden

        @precondition(lambda self: self.saved)
        @rule()
        def restore(self):
            copy, self.files, live, self.forgotten, self.hidden = self.saved
            self.live = [*live]
            self.client.close()
            shutil.rmtree(self.folder)
            shutil.copytree(copy, self.folder)
            self.restart()

        def expected(self):
            file = self.files[ModelFolder(self.folder).current_name()]
            return plain_ratings(file, self.live, self.forgotten, feedback)

        @invariant()
        def agrees(self):
            assert ratings_of(self.client) == self.expected()
            listed = {item.id for item in self.client.recommend()}
            known = {
                item
                for item in ("X", "Y", "%s", "Z")
                if item in [i.id for i in self.client.search(item)]
            }
            assert listed == known - self.hidden

    run_state_machine_as_test(
        Machine, settings=settings(max_examples=10, stateful_step_count=30, phases=[Phase.generate])
    )
