"""`where` leaves only what the turns with that metadata hold."""

import pytest

from proctor import File, InputError, Policy, Scope
from proctor.storage.scope import wanted_labels
from tests.fakes import ScriptedChat
from tests.samples import image_block, pdf, photo

QUESTION = "What is the gate code?"


@pytest.fixture
def sites(memory):
    for site, code, colour in [("north", "walnut", "red"), ("south", "pecan", "blue"), ("east", "almond", "green")]:
        files = [File(photo(colour), name=f"{site}.png"), File(pdf(f"Gate code: {code}."), name=f"{site}.pdf")]
        memory.add(f"The gate code is {code}.", files, user="ana", session="s", id=site, metadata={"site": site})
    memory.add("The gate code was hazel.", user="ana", session="s", id="plain")
    memory.flush()
    return memory


def turns_in(found):
    return {item.turn for item in [*found.evidence, *found.images]}


@pytest.mark.parametrize(
    "question",
    [
        QUESTION,
        "Summarise our chats",
        "What colour is north.png?",
        "Page 1 of north.pdf",
        [("user", [image_block(photo("red"))])],
    ],
    ids=["words", "summary", "picture", "page", "image"],
)
def test_no_kind_of_question_reaches_past_the_filter(sites, question):
    found = sites.recall(question, user="ana", where={"site": "south"}, policy=Policy(mode="always"))
    assert turns_in(found) <= {"south"}
    assert not any(word in found.text for word in ("walnut", "almond", "hazel", "north.p"))


@pytest.mark.parametrize(
    ("where", "turns"),
    [
        ({"site": "south"}, {"south"}),
        ({"site": ["north", "south"]}, {"north", "south"}),
        ({"site": []}, set()),
        ({"site": "North"}, set()),
        ({"site": "north", "floor": 1}, set()),
        ({"place": "north"}, set()),
    ],
)
def test_every_name_must_match_one_of_its_values(sites, where, turns):
    assert turns_in(sites.recall(QUESTION, user="ana", where=where)) == turns
    assert {turn.id for turn in sites.turns(user="ana", where=where)} == turns
    assert {file.turn for file in sites.files(user="ana", where=where)} == turns


@pytest.mark.parametrize(
    ("wanted", "turns"), [(1, ["int", "float", "list"]), ("1", ["text"]), (True, ["flag"]), (2.5, ["list"])]
)
def test_values_are_equal_as_they_are_in_json(memory, wanted, turns):
    for id, value in {"int": 1, "float": 1.0, "text": "1", "flag": True, "list": [1, 2.5], "none": None}.items():
        memory.add(f"The gate code is {id}.", user="ana", id=id, metadata={"floor": value})
    assert [turn.id for turn in memory.turns(user="ana", where={"floor": wanted})] == turns
    assert turns_in(memory.recall(QUESTION, user="ana", where={"floor": wanted})) == set(turns)


def test_the_index_filters_so_that_better_matches_cannot_crowd_a_turn_out(memory):
    crowd = [(role, f"What is the gate code? {number}") for number in range(150) for role in ("user", "assistant")]
    memory.add_history(crowd, user="ana", metadata={"site": "north"})
    memory.add("Our gate opens with the code pecan, said the porter.", user="ana", metadata={"site": "south"})
    assert "pecan" in memory.recall(QUESTION, user="ana", where={"site": "south"}).text


def test_a_summary_has_the_metadata_that_all_its_turns_share(open_memory):
    memory = open_memory(summarizer=ScriptedChat("(1) Each floor has a lift."))
    for floor in (1, 2):
        memory.add(f"Floor {floor} has a lift.", user="ana", session="s", metadata={"site": "north", "floor": floor})
    memory.flush()
    store = memory.engine.store
    owner, (vector, _) = store.passages.owner("ana"), memory.engine.embedder.query("lift")
    [key] = store.index.search_text(owner, vector, {}, Scope(owner.key, tags=("summary",)), 5)
    for where, passes in [({"site": "north"}, True), ({"floor": 1}, False)]:
        scope = Scope(owner.key, labels=wanted_labels(where))
        assert (key in store.index.search_text(owner, vector, {}, scope, 5)) == passes
        assert scope.admits(*store.passages.by_key(owner.key, [key])) == passes


def test_other_metadata_replaces_the_turn(memory):
    for site in ("north", "south"):
        memory.add("The gate code is pecan.", user="ana", id="t", metadata={"site": site})
    assert [turn.metadata for turn in memory.turns(user="ana")] == [{"site": "south"}]
    assert memory.recall(QUESTION, user="ana", where={"site": "north"}).evidence == []


def test_the_index_holds_no_metadata_as_text(memory, folder):
    memory.add("The gate code is pecan.", user="ana", metadata={"client": "Quillfeather"})
    assert memory.recall(QUESTION, user="ana", where={"client": "Quillfeather"}).evidence
    memory.close()
    assert not any(b"Quillfeather" in path.read_bytes() for path in (folder / "index").rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("metadata", "hint"),
    [
        (["north"], "must be a mapping"),
        ({1: "north"}, "each name in metadata"),
        ({"site": {"in": "north"}}, "must be a string.*a finite number"),
        ({"size": float("nan")}, "finite"),
        ({"site": "a\0b"}, "NUL"),
        ({"floors": list(range(65))}, "may have 64"),
    ],
)
def test_bad_metadata_is_explained(memory, metadata, hint):
    with pytest.raises(InputError, match=hint):
        memory.add("Hello.", user="ana", metadata=metadata)


def test_a_filter_that_is_none_is_not_taken_for_no_filter(memory):
    with pytest.raises(InputError, match=r"where\['site'\] is None"):
        memory.recall(QUESTION, user="ana", where={"site": None})
