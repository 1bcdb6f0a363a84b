"""Any order of add, import, replace, forget, indexing and reopening agrees with a dictionary, and nothing leaks."""

import itertools
from dataclasses import dataclass, replace

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from proctor import File, Policy
from proctor.maintenance.check import check
from proctor_benchmarks.faults.kills import MARK
from proctor_benchmarks.faults.stand_ins import open_instant, small_image
from tests.disk import blobs

USERS, SITES = ("ana", "ben", "firm"), ("north", "south")
users, ids, sessions = st.sampled_from(USERS), st.sampled_from("abc"), st.sampled_from([None, "s1", "s2"])
sites, days = st.sampled_from([*SITES, None]), st.sampled_from(["2024-01-01", "2024-01-02"])
filters = st.fixed_dictionaries(
    {}, optional={"where": st.fixed_dictionaries({"site": st.lists(st.sampled_from(SITES))}), "until": days}
)


@dataclass(frozen=True)
class Turn:
    session: str | None
    site: str | None
    day: str
    mark: str
    pictures: tuple[int, ...] = ()

    @property
    def options(self):
        return {"session": self.session, "at": f"{self.day}T23:00-08:00", "metadata": {"site": self.site}}

    def passes(self, where=None, until=None):
        return (where is None or self.site in where["site"]) and (until is None or self.day <= until)


class Remembering(RuleBasedStateMachine):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.memory, self.marks = folder, open_instant(folder), []
        self.model, self.adds = {}, []  # turns, by user and id

    def new_turn(self, session, site, day, pictures=()):
        self.marks.append(f"mark0x{len(self.marks)}z")
        return Turn(session, site, day, self.marks[-1], tuple(pictures))

    def add(self, user, id, turn):
        files = [File(small_image(seed), name=f"{seed}.png") for seed in turn.pictures]
        self.memory.add(f"Ticket {turn.mark} is open.", files, user=user, id=id, **turn.options)
        self.model[user, id] = turn

    @rule(
        turns=st.lists(st.tuples(users, ids, sessions, sites, days, st.sets(st.integers(0, 1))), min_size=2, max_size=4)
    )
    def add_or_replace(self, turns):
        for user, id, *content in turns:
            self.adds.append((user, id, self.new_turn(*content)))
            self.add(*self.adds[-1])

    @rule(user=users, session=sessions, site=sites, day=days)
    def import_a_chat_twice(self, user, session, site, day):
        turns = [self.new_turn(session, site, day) for _ in range(2)]
        chat = [said for turn in turns for said in [("user", f"Ticket {turn.mark} is open."), ("assistant", "Noted.")]]
        for _ in range(2):
            added = self.memory.add_history(chat, user=user, **turns[0].options)
        self.model |= {(user, id): turn for id, turn in zip(added.ids, turns, strict=True)}

    @precondition(lambda self: self.adds)
    @rule(data=st.data())
    def add_an_earlier_turn_again(self, data):
        self.add(*data.draw(st.sampled_from(self.adds)))

    @precondition(lambda self: self.adds)
    @rule(
        user=users, what=st.sampled_from([{"id": ["a"]}, {"id": ["b", "c"]}, {"session": "s1"}, {"everything": True}])
    )
    def forget(self, user, what):
        self.memory.forget(user=user, **what)
        for (owner, id), turn in list(self.model.items()):
            if owner == user and id in what.get("id", [id]) and turn.session == what.get("session", turn.session):
                del self.model[owner, id]

    @precondition(lambda self: self.adds)
    @rule(user=users)
    def forget_a_file(self, user):
        self.memory.forget(user=user, file="0.png")
        for (owner, id), turn in self.model.items():
            if owner == user:
                self.model[owner, id] = replace(turn, pictures=tuple(seed for seed in turn.pictures if seed))

    @precondition(lambda self: self.adds)
    @rule(flush=st.booleans())
    def reopen(self, flush):
        self.memory.close(wait=flush)
        self.memory = open_instant(self.folder)

    @precondition(lambda self: self.adds)
    @rule(asked=st.lists(st.tuples(users, st.lists(users, max_size=2), filters), min_size=2, max_size=3))
    def recall(self, asked):
        for user, shared, only in asked:
            allowed = {
                key: turn for key, turn in self.model.items() if key[0] in (user, *shared) and turn.passes(**only)
            }
            options = {"user": user, "shared": shared, "budget": 10_000, **only}
            everything = Policy(mode="always", fill_budget=True)
            for question in (f"Ticket {' '.join(self.marks)}", "Summarise our chats", "What is in the photo 0.png?"):
                found = self.memory.recall(question, policy=everything, **options)
                assert set(MARK.findall(found.text)) <= {turn.mark for turn in allowed.values()}
                assert {(it.user, it.turn) for it in [*found.evidence, *found.images] if it.turn} <= allowed.keys()
            for turn in list(allowed.values())[:: max(1, len(allowed) - 1)]:
                assert turn.mark in self.memory.recall(f"Ticket {turn.mark}", policy=everything, **options).text

    @invariant()
    def holds_what_the_model_does(self):
        stored = {
            (user, turn.id): Turn(
                turn.session,
                turn.metadata["site"],
                turn.at.date().isoformat(),
                " ".join(MARK.findall(turn.text)),
                tuple(int(file.name[0]) for file in turn.files),
            )
            for user in USERS
            for turn in self.memory.turns(user=user)
        }
        assert stored == self.model
        pictures = {small_image(seed) for turn in self.model.values() for seed in turn.pictures}
        assert {blob.read_bytes() for blob in blobs(self.folder)} == pictures

    def teardown(self):
        problems = check(self.memory.engine.store)
        self.memory.close(wait=False)
        assert problems == []


def test_a_memory_agrees_with_a_dictionary(tmp_path):
    folders = (tmp_path / str(number) for number in itertools.count())
    seeded = settings(max_examples=8, stateful_step_count=15, deadline=None, derandomize=True, database=None)
    run_state_machine_as_test(lambda: Remembering(next(folders)), settings=seeded)
