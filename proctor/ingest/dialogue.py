"""What was said in a turn, as passages."""

from collections.abc import Sequence
from datetime import datetime

from proctor.ingest.messages import Utterance
from proctor.storage.records import NewPassage
from proctor.text.dates import days_spanned
from proctor.text.tables import split_message


def speaker_of(utterance: Utterance) -> str:
    return " ".join((utterance.name or "").split())[:80] or utterance.role.capitalize()


def dialogue_passages(utterances: Sequence[Utterance], at: datetime) -> list[NewPassage]:
    passages = []
    for utterance in utterances:
        speaker, tags = speaker_of(utterance), ("dialogue", utterance.role)
        for text in split_message(utterance.text):
            days = days_spanned(text, at.date())
            passages.append(NewPassage("dialogue", f"{speaker}: {text}", tags, speaker=speaker, days=days))
    return passages
