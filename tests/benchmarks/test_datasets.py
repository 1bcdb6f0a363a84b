import json
from collections import Counter
from datetime import datetime

import pytest

from proctor.errors import InputError
from proctor_benchmarks.cases import Case, Query, Question
from proctor_benchmarks.suites import SUITES, select
from tests.benchmarks import sets


def load(suite, folder):
    getattr(sets, suite)(folder)
    return SUITES[suite].load(folder)


def test_m3exam(tmp_path):
    [case] = load("m3exam", tmp_path)
    assert (case.user, case.turns[6].files[0].caption) == ("ana", "A toy that lies in the yard")
    assert [question.needs for question in case.questions[5:]] == ["text", None, "picture", "picture"]
    assert (case.questions[6].pictures, case.questions[6].form) == (("img_1.png",), "file")


def test_an_absent_file_or_unknown_label_is_left_out_with_a_warning(tmp_path, caplog):
    sets.m3exam(tmp_path)
    (tmp_path / "ana/pdfs/lease.pdf").unlink()
    sets.edit(tmp_path / "ana/question.json", lambda items: items[0].update(supporting_facts="D1:1, D9:9"))
    [case] = SUITES["m3exam"].load(tmp_path)
    assert (case.turns[8].files, case.questions[0].turns) == ((), ("D1:1",))
    assert "$[0].dialogues[8].pdf_file[0]" in caplog.text and "no turn D9:9" in caplog.text


def test_locomo(tmp_path):
    [case] = load("locomo", tmp_path)
    assert case.turns[0].text.endswith("[photo: a terrier]") and case.turns[0].at == datetime(2023, 5, 8, 13, 56)
    last = case.questions[-1]
    assert (last.type, last.answer, last.turns, last.quotable) == ("temporal", "2023", ("D1:1", "D1:2"), False)


def test_documents(tmp_path):
    [case] = load("documents", tmp_path)
    assert [(item.type, item.pages) for item in case.questions] == [("text", (1,)), ("no evidence", ())]


def test_memeye_counts_a_task_once_and_hides_the_gold_letter(tmp_path):
    [case] = load("memeye", tmp_path)
    [question] = case.questions
    assert (question.type, question.groups) == ("X2_Y1", ("X2_Y2", "X2", "Y1", "Y2"))
    assert [rotation.answer for rotation in question.rotations] == ["A", "B"]
    assert question.query.text == "What colour is my ball?\nA. red\nB. blue\nAnswer with the letter."


def test_memgallery_names_images_by_id(tmp_path):
    [case] = load("memgallery", tmp_path)
    assert case.questions[0].pictures == (case.turns[0].files[0].name,) == ("D1:IMG_001",)


def test_longmemeval_sorts_sessions_and_leaks_no_label(tmp_path):
    case, abstention = load("longmemeval", tmp_path)
    assert case.questions[0].turns == (case.turns[1].id,) and "Porto" in case.turns[1].text
    assert "answer" not in repr(case.turns)
    assert (abstention.questions[0].type, abstention.questions[0].turns) == ("abstention", ())


def test_chats_have_captions_and_albums_have_photos(tmp_path):
    [chat], [album] = load("chats", tmp_path), load("albums", tmp_path)
    assert (chat.turns[1].text, chat.turns[1].files, chat.questions[0].turns) == ("[photo: a ball]", (), ("D1:1",))
    assert (album.turns[1].messages, album.turns[1].files[0].caption) == ((), None)
    assert album.questions[0].pictures == (album.turns[1].files[0].name,)


def test_preferences_and_pooled_histories_name_their_evidence(tmp_path):
    [stated], [pooled] = load("preferences", tmp_path), load("assistant", tmp_path)
    assert (stated.questions[0].turns, stated.questions[0].form) == ((stated.turns[-1].id,), "request")
    assert pooled.questions[0].turns == (pooled.turns[1].id,)
    assert pooled.questions[0].sources == ("I now live in Porto.",)


def test_a_question_across_languages_is_answered_in_the_language_of_the_notes(tmp_path):
    english, german = load("languages", tmp_path)
    assert [(item.type, item.quote) for item in english.questions] == [
        ("within", "spring"),
        ("across", "spring"),
        ("unrelated", ""),
    ]
    assert english.questions[1].query == german.questions[0].query


def test_the_diaries_that_ship_need_no_data_folder(tmp_path):
    cases = SUITES["diaries"].load(tmp_path)
    assert len(cases) == 4
    assert all(bool(item.turns) == item.answerable for case in cases for item in case.questions)
    assert [case.user for case in load("diaries", tmp_path)] == ["diary-ana"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_any_encoding_and_line_ending_reads_the_same_and_errors_name_the_line(tmp_path, encoding):
    suite = "locomo"
    file = getattr(sets, suite)(tmp_path)
    expected = SUITES[suite].load(tmp_path)
    lines = json.dumps(json.loads(file.read_text()), indent=1, ensure_ascii=False).splitlines()
    file.write_bytes("\r\n".join(lines).encode(encoding))
    assert SUITES[suite].load(tmp_path) == expected
    file.write_bytes("\r\n".join([*lines[:2], "oops", *lines[2:]]).encode(encoding))
    with pytest.raises(InputError, match=f"{file.name}, at line 3, column 1"):
        SUITES[suite].load(tmp_path)


@pytest.mark.parametrize(
    ("suite", "damage", "complaint"),
    [
        ("m3exam", lambda it: it[0]["dialogues"][2].pop("user"), '$[0].dialogues[2]: "user" is missing'),
        ("m3exam", lambda it: it[0].update(date="March"), "$[0].date: expected a date with its day"),
        ("m3exam", lambda it: it[0]["dialogues"][1].update(round="D1:1"), 'two turns have the id "D1:1"'),
        ("locomo", lambda it: it[0]["qa"][1].update(category=9), "$[0].qa[1].category: expected a category"),
        ("locomo", lambda it: it.append(it[0]), 'two histories named "conv-1"'),
        ("documents", lambda it: it[0].update(evidence_pages="[1,"), "$[0].evidence_pages: expected a list"),
        ("documents", lambda it: it[1].update(doc_id="x.pdf"), "$[1].doc_id: documents/x.pdf is absent"),
        ("memeye", lambda it: it["human-annotated QAs"][0]["options"][1].update(answer="E"), "options[1].answer"),
        ("memgallery", lambda it: it.update(multi_session_dialogues={}), "dialogues: expected a list"),
        ("assistant", lambda it: it[0]["questions"][0].update(evidence=[[0, 9]]), "evidence[0]: expected the places"),
        ("longmemeval", lambda it: it[0]["haystack_dates"].pop(), "$[0].haystack_dates: there are 1 dates"),
    ],
)
def test_a_malformed_file_names_the_place(tmp_path, suite, damage, complaint):
    sets.edit(getattr(sets, suite)(tmp_path), damage)
    with pytest.raises(InputError) as error:
        SUITES[suite].load(tmp_path)
    assert complaint in str(error.value)


@pytest.mark.parametrize("suite", [name for name in SUITES if name not in ("diaries", "held-out", "facts", "photos")])
def test_a_wrong_path_or_file_is_refused(tmp_path, suite):
    for path, complaint in ((tmp_path / "absent", "does not exist"), (tmp_path, "holds none of")):
        with pytest.raises(InputError, match=complaint):
            SUITES[suite].load(path)
    file = getattr(sets, suite)(tmp_path)
    for content in (b"", b"null", bytes(range(256))):
        with pytest.raises(InputError, match=file.name):
            SUITES[suite].load(sets.write(file, content))


def test_of_two_candidate_files_neither_is_chosen_silently(tmp_path):
    sets.write(tmp_path / "locomo5.json", sets.locomo(tmp_path).read_bytes())
    with pytest.raises(InputError, match="holds both"):
        SUITES["locomo"].load(tmp_path)


def test_selection_is_seeded_stratified_and_split_in_two():
    kinds = ["common"] * 60 + ["usual"] * 30 + ["rare"]
    questions = tuple(Question(str(n), Query(f"Why {n}?"), "", kind, turns=("t",)) for n, kind in enumerate(kinds))

    def chosen(split="all", limit=None, seed=0):
        asked = select([Case("ana", (), questions)], split=split, limit=limit, seed=seed, unlabelled=False)
        return [question for _, question in asked]

    assert chosen(limit=10) == chosen(limit=10) != chosen(limit=10, seed=1)
    assert Counter(question.type for question in chosen(limit=10)) == {"common": 6, "usual": 3, "rare": 1}
    assert set(chosen("tune")) == set(questions) - set(chosen("check", seed=1))
