"""Any order of adds, imports, replacements, agent runs, shares, forgets and reopenings agrees with a dictionary.

What was not forgotten is there word for word, and what was forgotten, replaced or is not shared is not recalled.
"""

import itertools
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from proctor import File, MemoryMiddleware, Policy
from proctor.maintenance.check import check
from proctor_benchmarks.faults.kills import MARK
from proctor_benchmarks.faults.stand_ins import open_instant, small_image
from tests.disk import blobs
from tests.fakes import ScriptedChat

USERS, SITES = ("ana", "ben", "firm"), ("north", "south")
EVERYTHING = Policy(mode="always", fill_budget=True)
users, ids, sessions = st.sampled_from(USERS), st.sampled_from("abc"), st.sampled_from([None, "s1", "s2"])
sites, days = st.sampled_from([*SITES, None]), st.sampled_from(["2024-01-01", "2024-01-02"])
grants = st.lists(users, max_size=2)
new_turns = st.lists(st.tuples(users, ids, sessions, sites, days, st.sets(st.integers(0, 1))), min_size=2, max_size=4)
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
    reply: str = ""
    source: tuple[str, str] | None = field(
        default=None, compare=False
    )  # the turn that the reply quotes, while it holds

    @property
    def said(self):
        return f"Ticket {self.mark} is open."

    @property
    def stored(self):
        text = f"User: {self.said}" + (f"\nAssistant: {self.reply}" if self.reply else "")
        return self.session, self.site, text, self.pictures

    @property
    def options(self):
        return {"session": self.session, "at": f"{self.day}T23:00-08:00", "metadata": {"site": self.site}}

    def passes(self, where=None, until=None):
        return (where is None or self.site in where["site"]) and (until is None or self.day <= until)


@tool
def broken() -> str:
    """Always fails."""
    raise ConnectionError


class Remembering(RuleBasedStateMachine):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.memory, self.marks = folder, open_instant(folder), []
        self.model, self.adds, self.quoted = {}, [], set()  # the model has turns, by user and id

    def new_turn(self, session, site, day, pictures=(), reply=""):
        self.marks.append(f"mark0x{100 + len(self.marks)}z")
        return Turn(session, site, day, self.marks[-1], tuple(pictures), reply)

    def add(self, user, id, turn):
        files = [File(small_image(seed), name=f"{seed}.png") for seed in turn.pictures]
        self.memory.add(turn.said, files, user=user, id=id, **turn.options)
        if self.model.get((user, id)) != turn:
            self.withdraw((user, id))
        self.model[user, id] = turn

    def withdraw(self, source, **changes):
        self.model |= {
            key: replace(it, source=None, **changes) for key, it in self.model.items() if it.source == source
        }

    def replying(self, turn, recalled):
        """The reply quotes a ticket of those that it was given, if there is one that no reply has quoted yet."""
        for key, source in self.model.items():
            if source.mark in recalled and source.mark not in self.quoted and source.session != turn.session:
                self.quoted.add(source.mark)
                return replace(turn, reply=f"Noted. See {source.mark}.", source=key)
        return replace(turn, reply="Noted.")

    @initialize(turns=new_turns)
    def begin(self, turns):
        self.add_or_replace(turns)

    @rule(turns=new_turns)
    def add_or_replace(self, turns):
        for user, id, *content in turns:
            self.adds.append((user, id, self.new_turn(*content)))
            self.add(*self.adds[-1])

    @rule(data=st.data())
    def add_an_earlier_turn_again(self, data):
        self.add(*data.draw(st.sampled_from(self.adds)))

    @rule(user=users, session=sessions, site=sites, day=days)
    def import_a_chat_twice(self, user, session, site, day):
        turns = [self.new_turn(session, site, day, reply="Noted.") for _ in range(2)]
        chat = [said for turn in turns for said in [("user", turn.said), ("assistant", turn.reply)]]
        for _ in range(2):
            added = self.memory.add_history(chat, user=user, **turns[0].options)
        self.model |= {(user, id): turn for id, turn in zip(added.ids, turns, strict=True)}

    @rule(user=users, shared=grants, site=sites, day=days)
    def reply_from_memory(self, user, shared, site, day):
        turn = self.new_turn("replies", site, day)
        found = self.memory.recall(turn.said, user=user, shared=shared, policy=EVERYTHING)
        turn = self.replying(turn, found.text)
        said = [("user", turn.said), ("assistant", turn.reply)]
        self.model[user, self.memory.add(said, user=user, recalled=found, **turn.options).id] = turn

    @rule(user=users, shared=grants, ending=st.sampled_from(["finishes", "fails", "is edited"]))
    def run_an_agent(self, user, shared, ending):
        thread, turns = f"thread {len(self.marks)}", []

        def model(messages):
            if ending == "fails":
                return AIMessage("", tool_calls=[{"name": "broken", "args": {}, "id": "1"}])
            turns[-1] = self.replying(turns[-1], "".join(message.text for message in messages))
            return turns[-1].reply

        def say(config):
            turns.append(self.new_turn(thread, None, date.max.isoformat()))
            with suppress(ConnectionError):
                agent.invoke({"messages": [turns[-1].said]}, config, context={"user_id": user})

        middleware = MemoryMiddleware(self.memory, shared=shared)
        agent = create_agent(ScriptedChat(model), [broken], middleware=[middleware], checkpointer=InMemorySaver())
        say(config := {"configurable": {"thread_id": thread}})
        if ending == "is edited":
            fork = agent.get_state(config).config
            say(config)
            turns.pop()
            say(fork)
        stored = self.memory.turns(user=user, session=thread)
        self.model |= {(user, it.id): turn for it, turn in zip(stored, turns, strict=True)}

    @rule(
        user=users, what=st.sampled_from([{"id": ["a"]}, {"id": ["b", "c"]}, {"session": "s1"}, {"everything": True}])
    )
    def forget(self, user, what):
        theirs = {id: turn for (owner, id), turn in self.model.items() if owner == user}
        going = [
            id
            for id, it in theirs.items()
            if id in what.get("id", [id]) and it.session == what.get("session", it.session)
        ]
        forgotten = self.memory.forget(user=user, **what)
        for id in going:
            del self.model[user, id]
        copies = {key for key, turn in self.model.items() if turn.source in [(user, id) for id in going]}
        assert (forgotten, set(forgotten.edited)) == (len(going), copies)
        for id in going:
            self.withdraw((user, id), reply="Noted.")

    @rule(user=users)
    def forget_a_file(self, user):
        self.memory.forget(user=user, file="0.png")
        for (owner, id), turn in self.model.items():
            if owner == user:
                self.model[owner, id] = replace(turn, pictures=tuple(seed for seed in turn.pictures if seed))

    @rule(flush=st.booleans())
    def reopen(self, flush):
        self.memory.close(wait=flush)
        self.memory = open_instant(self.folder)

    @rule(asked=st.lists(st.tuples(users, grants, filters), min_size=1, max_size=2))
    def recall(self, asked):
        for user, shared, only in asked:
            self.check_recall(user, shared, only)

    def check_recall(self, user, shared, only):
        readable = (user, *shared)
        allowed = {key: turn for key, turn in self.model.items() if key[0] in readable and turn.passes(**only)}
        quotable = [turn.reply for turn in allowed.values() if turn.source and turn.source[0] in readable]
        marks = {*(turn.mark for turn in allowed.values()), *MARK.findall(" ".join(quotable))}
        options = {"user": user, "shared": shared, "budget": 10_000, "policy": EVERYTHING, **only}
        for question in (f"Ticket {' '.join(self.marks)}", "Summarise our chats", "What is in the photo 0.png?"):
            found = self.memory.recall(question, **options)
            assert set(MARK.findall(found.text)) <= marks
            assert {(it.user, it.turn) for it in [*found.evidence, *found.images] if it.turn} <= allowed.keys()
        for turn in list(allowed.values())[:: max(1, len(allowed) - 1)]:
            assert turn.said in self.memory.recall(f"Ticket {turn.mark}", **options).text

    @invariant()
    def holds_what_the_model_does(self):
        stored = {
            (user, it.id): (it.session, it.metadata.get("site"), it.text, tuple(int(file.name[0]) for file in it.files))
            for user in USERS
            for it in self.memory.turns(user=user)
        }
        assert stored == {key: turn.stored for key, turn in self.model.items()}
        pictures = {small_image(seed) for turn in self.model.values() for seed in turn.pictures}
        assert {blob.read_bytes() for blob in blobs(self.folder)} == pictures

    def teardown(self):
        try:
            for user in USERS:
                self.check_recall(user, (), {})
            assert check(self.memory.engine.store) == []
        finally:
            self.memory.close(wait=False)


@pytest.mark.slow
def test_a_memory_agrees_with_a_dictionary(tmp_path):
    folders = (tmp_path / str(number) for number in itertools.count())
    seeded = settings(max_examples=6, stateful_step_count=15, deadline=None, derandomize=True, database=None)
    run_state_machine_as_test(lambda: Remembering(next(folders)), settings=settings(seeded, phases=[Phase.generate]))
